package mcp

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// HTTP headers, in net/http's canonical spelling.
const (
	HeaderSession = "Mcp-Session-Id"
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
	// HeaderNotRun is specific to mcpq. Its proxy sets it when it refuses a request without forwarding it.
	HeaderNotRun = "Mcpq-Not-Run"
	// HeaderParam begins the name of each header that mirrors an argument.
	HeaderParam = "Mcp-Param-"
)

const (
	encodedPrefix = "=?base64?"
	encodedSuffix = "?="

	maxHeaderDepth = 64
)

// NameOf returns what a request mirrors in HeaderName, or nil.
func NameOf(request *jsonrpc.Message) rawjson.Value {
	switch {
	case request.Method == CallTool || request.Method == GetPrompt || IsAboutEvent(request.Method):
		return request.Params.Get("name")
	case request.Method == ReadResource:
		return request.Params.Get("uri")
	case IsAboutTask(request.Method):
		return request.Params.Get("taskId")
	default:
		return nil
	}
}

// EncodeHeader makes any text safe as a header value.
func EncodeHeader(text string) string {
	if _, ambiguous := encodedPart(text); !ambiguous && isPrintable(text) && strings.TrimSpace(text) == text {
		return text
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
}

// DecodeHeader undoes EncodeHeader. It reports false for a malformed value.
func DecodeHeader(value string) (string, bool) {
	encoded, ok := encodedPart(value)
	if !ok {
		return value, isPrintable(strings.ReplaceAll(value, "\t", " "))
	}
	text, err := base64.StdEncoding.DecodeString(encoded)
	return string(text), err == nil
}

func encodedPart(value string) (string, bool) {
	rest, hasPrefix := strings.CutPrefix(value, encodedPrefix)
	return strings.TrimSuffix(rest, encodedSuffix), hasPrefix && strings.HasSuffix(value, encodedSuffix)
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// IsToken reports whether text can be the name of a header.
func IsToken(text string) bool {
	return text != "" && isPrintable(text) && !strings.ContainsAny(text, ` "(),/:;<=>?@[\]{}`)
}

// ParamHeader is an argument that a tool wants mirrored in a header.
type ParamHeader struct {
	Header string
	Path   []string
}

// Value returns the text that the header carries for these arguments, if any.
func (p ParamHeader) Value(arguments rawjson.Value) (string, bool) {
	value := arguments.Get(p.Path...)
	if f := value.Float(); value.Kind() == rawjson.Number && f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return strconv.FormatInt(int64(f), 10), true
	}
	return value.Display(), value.Present()
}

// ParamHeaders returns a tool's x-mcp-header annotations, or why they are invalid.
func ParamHeaders(tool rawjson.Value) ([]ParamHeader, error) {
	var finder headerFinder
	if schema := tool.Get("inputSchema"); strings.Contains(string(schema), "x-mcp-header") {
		finder.visit(schema, nil, true, 0)
	}
	return finder.found, finder.err
}

type headerFinder struct {
	found []ParamHeader
	err   error
}

// visit collects the annotations in a schema. reachable is set if the path from the root consists only of "properties" keywords.
func (f *headerFinder) visit(schema rawjson.Value, path []string, reachable bool, depth int) {
	if depth > maxHeaderDepth {
		return
	}
	if name := schema.Get("x-mcp-header"); name != nil {
		f.add(name.Text(), schema, path, reachable)
	}
	schemadoc.EachInner(schema, func(step schemadoc.Step, inner rawjson.Value) {
		f.visit(inner, append(slices.Clip(path), step.Name), reachable && step.Keyword == "properties", depth+1)
	})
}

func (f *headerFinder) add(name string, schema rawjson.Value, path []string, reachable bool) {
	header := HeaderParam + name
	var problem string
	switch {
	case !reachable || len(path) == 0:
		problem = "is not on a plain property"
	case !IsToken(name):
		problem = "is not a header name"
	case !isMirrorable(schema.Get("type")):
		problem = "is not on a string, integer or boolean"
	case slices.ContainsFunc(f.found, func(p ParamHeader) bool { return strings.EqualFold(p.Header, header) }):
		problem = "is used twice"
	default:
		f.found = append(f.found, ParamHeader{Header: header, Path: path})
		return
	}
	f.err = fmt.Errorf("x-mcp-header %q %s", name, problem)
}

func isMirrorable(schemaType rawjson.Value) bool {
	types := slices.DeleteFunc(append(schemaType.Strings(), schemaType.Text()), func(t string) bool {
		return t == "" || t == "null"
	})
	return len(types) > 0 && !slices.ContainsFunc(types, func(t string) bool {
		return t != "string" && t != "integer" && t != "boolean"
	})
}
