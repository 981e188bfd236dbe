package client

import (
	"regexp"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// ReadParams returns the params that read a URI, or a URI template filled with the arguments.
func (a *Arguments) ReadParams(template string) (rawjson.Value, error) {
	uri, err := expandURI(template, a)
	return a.withMeta(rawjson.NewObject().WithText("uri", uri)), err
}

func expandURI(text string, given *Arguments) (string, error) {
	noArguments := len(given.Words) == 0 && given.Object.Names() == nil
	if noArguments && (given.NoCheck || !strings.Contains(text, "{")) {
		return text, nil
	}
	template, err := uritemplate.New(text)
	if err != nil && noArguments {
		return text, nil
	}
	if err != nil {
		return "", fault.Usage.Errorf("%q is not a URI template: %w", text, err)
	}
	object, _, err := given.build(schema.New(templateSchema(template)))
	values := uritemplate.Values{}
	for name, value := range object.Members() {
		values.Set(name.Text(), templateValue(value))
	}
	if err != nil {
		return "", err
	}
	uri, err := template.Expand(values)
	return uri, fault.Usage.Wrap(err)
}

// templateSchema returns a schema for a template's variables. All are required, except those in a query, a path parameter or a fragment.
func templateSchema(template *uritemplate.Template) rawjson.Value {
	var path []string
	if withoutQueries, err := uritemplate.New(regexp.MustCompile(`\{[?&;#][^}]*\}`).ReplaceAllString(template.Raw(), "")); err == nil {
		path = withoutQueries.Varnames()
	}
	properties := rawjson.NewObject()
	for _, name := range template.Varnames() {
		properties = properties.With(name, rawjson.Value(`{"type":["string","array","number","boolean"]}`))
	}
	return objectSchema(properties, path).With("additionalProperties", rawjson.Bool(false))
}

func templateValue(value rawjson.Value) uritemplate.Value {
	if value.Kind() != rawjson.Array {
		return uritemplate.String(bytewise(value.Display()))
	}
	var list []string
	for element := range value.Elements() {
		list = append(list, bytewise(element.Display()))
	}
	return uritemplate.List(list...)
}

// bytewise turns each byte into a rune. This works around uritemplate, which percent-encodes code points where RFC 6570
// requires their UTF-8 bytes.
func bytewise(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
