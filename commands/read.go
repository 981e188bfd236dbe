package commands

import (
	"context"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func (a *app) readCommand() *cli.Command {
	var o invokeOptions
	return &cli.Command{
		Usage: "read a resource", ArgsUsage: "SERVER URI [ARG...]",
		UsageText: `mcpq read demo demo://about
mcpq read demo 'demo://greeting/{name}' name=Ada`,
		Description: "Prints the resource's exact bytes, with blobs decoded and nothing added. ARGs fill a URI template.",
		Flags:       a.invokeFlags(&o),
		Action:      action(&o, a.read),
	}
}

func (a *app) read(ctx context.Context, o *invokeOptions, words []string) error {
	return a.invoke(ctx, o, words, func(ctx context.Context, in *invocation) error {
		uri, err := expandURI(in.name, in.arguments)
		if err != nil {
			return err
		}
		return in.send(ctx, mcp.ReadResource, rawjson.NewObject().WithText("uri", uri), in.printer.Resource)
	})
}

func expandURI(text string, given *arguments) (string, error) {
	noArguments := len(given.words) == 0 && given.object.Names() == nil
	if noArguments && (given.noCheck || !strings.Contains(text, "{")) {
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

// templateSchema requires every variable but those of a query.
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

func objectSchema(properties rawjson.Value, required []string) rawjson.Value {
	return rawjson.NewObject().WithText("type", "object").With("properties", properties).With("required", rawjson.Of(required))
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

// bytewise makes a rune of each byte: uritemplate percent-encodes code points,
// where RFC 6570 asks for their UTF-8.
func bytewise(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
