package client

import (
	"context"
	"errors"
	"fmt"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// Arguments are what the user gave for a request's params, with any files already read.
type Arguments struct {
	// Words override the members of Object.
	Object rawjson.Value
	Words  []args.Arg
	Meta   rawjson.Value
	// NoCheck sends the arguments even if they violate the schema, or if the tool or prompt has no definition.
	NoCheck bool
}

// Params returns the arguments as the whole params of a method that has no schema.
func (a *Arguments) Params() (rawjson.Value, error) {
	object, _, err := a.build(schema.New(nil))
	return a.withMeta(object), err
}

// build converts the arguments to the types that a schema gives, and validates them against it.
func (a *Arguments) build(s schema.Schema) (object rawjson.Value, warnings []string, err error) {
	object, err = args.Build(a.Object, a.Words, s)
	if err == nil && !a.NoCheck {
		warnings, err = s.Check(object)
	}
	if missing, ok := errors.AsType[schema.Missing](err); ok && exampleWords(missing) != nil {
		err = fmt.Errorf("%w\nfor example: %s", err, output.ShellWords(exampleWords(missing)...))
	}
	doubts := args.LikelyMistakes(a.Words, s)
	if err != nil && doubts != nil {
		err = fmt.Errorf("%w\n%s", err, describeDoubt(doubts[0]))
	}
	for _, doubt := range doubts {
		warnings = append(warnings, describeDoubt(doubt))
	}
	return object, warnings, fault.Usage.Wrap(err)
}

// exampleWords returns example ARGs for the missing arguments. It returns nil if a key would be parsed as a flag, or as an
// ARG that reads a file.
func exampleWords(missing schema.Missing) (words []string) {
	for _, gap := range missing {
		words = append(words, args.WordsAt(gap.Key(), gap.Schema().PropertyExample(), gap.Schema())...)
	}
	if !args.ArePlain(words) {
		return nil
	}
	return words
}

func describeDoubt(d args.LikelyMistake) string {
	const longest = 200
	form := output.ShellWord(d.Key) + ":=" + output.ShellWord(d.JSON)
	if len(form) > longest {
		form = output.ShellWord(d.Key) + ":=JSON"
	}
	return fmt.Sprintf("%s=%.40s is one string, and is not read as JSON; for that, write %s", d.Key, d.Text, form)
}

func (a *Arguments) withMeta(params rawjson.Value) rawjson.Value {
	for key, value := range a.Meta.Members() {
		params = params.WithPath(value, mcp.Meta, key.Text())
	}
	return params
}

// PromptParams returns the params of prompts/get, with the arguments converted and validated.
func (c *Client) PromptParams(ctx context.Context, name string, arguments *Arguments) (rawjson.Value, error) {
	prompt, err := c.lookUp(ctx, mcp.Prompts(), name, arguments)
	if err != nil {
		return nil, err
	}
	return c.namedParams(name, arguments, promptSchema(prompt))
}

// lookUp returns the definition of a tool or prompt. With NoCheck, an unknown name or an error from the server gives nil and no error.
func (c *Client) lookUp(ctx context.Context, list mcp.List, name string, arguments *Arguments) (rawjson.Value, error) {
	var item rawjson.Value
	err := c.opts.Retry.do(ctx, c.opts.Streams, true, func() (err error) {
		defer c.watchSilence(list.Method, nil).stop()
		item, err = c.Find(ctx, list, name)
		return err
	})
	if kind := fault.KindOf(err); arguments.NoCheck && (kind == fault.Usage || kind == fault.RPC) {
		return nil, nil
	}
	return item, err
}

// namedParams returns the params of a call or of a prompt.
func (c *Client) namedParams(name string, arguments *Arguments, argumentSchema rawjson.Value) (rawjson.Value, error) {
	object, warnings, err := arguments.build(schema.New(argumentSchema))
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		c.opts.Streams.Warn(warning)
	}
	return arguments.withMeta(rawjson.NewObject().WithText("name", name).With("arguments", object)), nil
}

// SchemaOf returns the schema of the arguments of a tool, or of a prompt.
func SchemaOf(list mcp.List, item rawjson.Value) schema.Schema {
	if list == mcp.Prompts() {
		return schema.New(promptSchema(item))
	}
	return schema.New(item.Get("inputSchema"))
}

// promptSchema converts a prompt's list of arguments into a JSON Schema like a tool's inputSchema.
func promptSchema(prompt rawjson.Value) rawjson.Value {
	properties := rawjson.NewObject()
	var required []string
	for argument := range prompt.Get("arguments").Elements() {
		name := argument.Get("name").Text()
		properties = properties.With(name, rawjson.NewObject().WithText("type", "string").With("description", argument.Get("description")))
		if argument.Get("required").True() {
			required = append(required, name)
		}
	}
	return objectSchema(properties, required)
}

func objectSchema(properties rawjson.Value, required []string) rawjson.Value {
	return rawjson.NewObject().WithText("type", "object").With("properties", properties).With("required", rawjson.Of(required))
}
