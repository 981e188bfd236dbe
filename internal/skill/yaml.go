package skill

// This file converts YAML to JSON. The YAML library types unquoted values by its own rules, under which 010 is 8.
// This file follows YAML 1.2 instead, because the frontmatter is compared with what other programs parsed from it.

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"mcpq/internal/wire/rawjson"
)

func fromYAML(text string) (rawjson.Value, error) {
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, fmt.Errorf("%s; a value with a colon, a star or brackets may need quotes", yaml.FormatError(err, false, false))
	}
	if len(file.Docs) != 1 {
		return nil, nil
	}
	return (&converter{anchors: map[string]rawjson.Value{}}).convert(file.Docs[0].Body)
}

type converter struct {
	anchors map[string]rawjson.Value
	// aliased is the total number of bytes that aliases have expanded to.
	aliased int
}

// convert returns a YAML node as JSON, preserving the order of keys.
func (c *converter) convert(node ast.Node) (value rawjson.Value, err error) {
	switch node := node.(type) {
	case nil:
		return rawjson.Value("null"), nil
	case *ast.MappingNode:
		return c.object(node.Values)
	case *ast.MappingKeyNode:
		return c.convert(node.Value)
	case *ast.SequenceNode:
		elements := make([]rawjson.Value, len(node.Values))
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = c.convert(node.Values[i])
		}
		return rawjson.ArrayOf(elements...), err
	case *ast.AnchorNode:
		value, err = c.convert(node.Value)
		c.anchors[node.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		return c.alias(node.Value.GetToken().Value)
	case *ast.TagNode:
		if value, err = c.convert(node.Value); node.Start.Value == "!!str" && node.Value != nil && value.Kind() != rawjson.String {
			value = rawjson.Quote(node.Value.GetToken().Value)
		}
		return value, err
	case *ast.LiteralNode:
		return rawjson.Quote(node.Value.Value), nil
	default:
		return scalar(node.GetToken())
	}
}

func (c *converter) object(fields []*ast.MappingValueNode) (rawjson.Value, error) {
	object := rawjson.NewObject()
	for _, field := range fields {
		key, err := c.convert(field.Key)
		if err != nil {
			return nil, err
		}
		member, err := c.convert(field.Value)
		if err != nil {
			return nil, err
		}
		object = object.With(key.Display(), member)
	}
	return object, nil
}

func (c *converter) alias(name string) (rawjson.Value, error) {
	value := c.anchors[name]
	if c.aliased += len(value); value == nil || c.aliased > maxFrontmatter {
		return nil, fmt.Errorf("the alias *%s is undefined, or expands to too much data; a value that begins with a star needs quotes", name)
	}
	return value, nil
}

var (
	whole   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+)$`) })
	decimal = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	})
)

func scalar(t *token.Token) (rawjson.Value, error) {
	switch text := t.Value; {
	case t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType:
		return rawjson.Quote(text), nil
	case slices.Contains([]string{"", "~", "null", "Null", "NULL"}, text):
		return rawjson.Value("null"), nil
	case slices.Contains([]string{"true", "True", "TRUE", "false", "False", "FALSE"}, text):
		return rawjson.Value(strings.ToLower(text)), nil
	case whole().MatchString(text):
		base := 10
		if strings.ContainsAny(text, "ox") {
			base = 0
		}
		n, _ := new(big.Int).SetString(text, base) // The regular expression matches only text that SetString can parse.
		return rawjson.Value(n.String()), nil
	case decimal().MatchString(text):
		n, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("JSON has no way to write the number %.40s; put it in quotes", text)
		}
		return rawjson.Of(n), nil
	default:
		return rawjson.Quote(text), nil
	}
}
