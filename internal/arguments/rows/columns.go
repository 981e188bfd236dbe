package rows

// This file says which argument a column is.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
)

// A column is a header's cell, or the name of a JSON row's member.
type column struct {
	name string
	key  args.Key
	// isExact is set if the name is the key as it stands, and isJSON if it ends in :=.
	isSent, isExact, isJSON bool
}

// column finds the argument of a name. A tool that declares none takes any.
func (o *Options) column(name string) column {
	text, isJSON := strings.CutSuffix(strings.TrimSpace(name), ":=")
	c := column{name: name, isJSON: isJSON}
	if text == "" {
		return c
	}
	key, err := args.Locate(text, o.Schema)
	if c.isExact = err == nil && key.IsKnown; !c.isExact {
		key, err = args.Locate(respelled(text, o.Schema), o.Schema)
	}
	c.key, c.isSent = key, err == nil && key.IsKnown
	return c
}

func (o *Options) isGiven(c column) bool {
	return slices.ContainsFunc(o.Given, func(given args.Key) bool { return given.Overlaps(c.key) })
}

// respelled returns a key with each name as the schema has it, where just one differs from it only in case, spaces, _ or -.
func respelled(text string, s schema.Schema) string {
	if name := soleLike(text, s.Names()); name != "" {
		return name
	}
	parts := strings.Split(text, ".")
	for i, part := range parts {
		base, _, _ := strings.Cut(part, "[")
		if name := soleLike(base, s.Names()); name != "" {
			parts[i] = name + part[len(base):]
		}
		inner, err := args.Locate(parts[i], s)
		if s = inner.Schema; err != nil {
			break
		}
	}
	return strings.Join(parts, ".")
}

func soleLike(text string, names []string) string {
	folded := fold(text)
	if names = slices.DeleteFunc(names, func(name string) bool { return fold(name) != folded }); len(names) == 1 {
		return names[0]
	}
	return ""
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// settle leaves each argument one column, or several if it is an array.
func (o *Options) settle(columns []column) error {
	byKey := map[string]*column{}
	for i := range columns {
		c := &columns[i]
		if c.isSent = c.isSent && !o.isGiven(*c); !c.isSent {
			continue
		}
		switch first := byKey[c.key.Text]; {
		case first == nil:
			byKey[c.key.Text] = c
		case c.key.Schema.SaysArray():
		case c.isExact && !first.isExact:
			first.isSent, byKey[c.key.Text] = false, c
		case first.isExact && !c.isExact:
			c.isSent = false
		default:
			return fmt.Errorf("the columns %q and %q are both the argument %q; rename one", first.name, c.name, c.key.Text)
		}
	}
	return nil
}

// lacking returns the required arguments that neither a column nor an ARG gives.
func (o *Options) lacking(columns []column) (names []string) {
	for _, field := range o.Schema.Fields() {
		if field.Required && !slices.ContainsFunc(o.Given, func(key args.Key) bool { return key.Top() == field.Name }) &&
			!slices.ContainsFunc(columns, func(c column) bool { return c.isSent && c.key.Top() == field.Name }) {
			names = append(names, field.Name)
		}
	}
	return names
}

func (o *Options) noteUnsent(names []string) {
	if names != nil {
		o.Note("these columns are not sent: " + quoted(names))
	}
}

func quoted(names []string) string {
	const most = 30
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, strconv.Quote(fmt.Sprintf("%.60s", name)))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
