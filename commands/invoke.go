package commands

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// invokeOptions are the flags of call, read, prompt and request.
type invokeOptions struct {
	clientOptions
	arguments argumentOptions
}

func (a *app) invokeFlags(o *invokeOptions) []cli.Flag {
	return slices.Concat(o.arguments.flags(), a.clientFlags(&o.clientOptions))
}

// An invocation is a command of the form SERVER NAME [ARG...], connected and ready.
type invocation struct {
	*client
	printer   *output.Printer
	name      string
	arguments *arguments
}

// invoke finds every mistake that it can before it starts a server, and then
// calls run under --timeout.
func (a *app) invoke(ctx context.Context, o *invokeOptions, words []string, run func(context.Context, *invocation) error) error {
	word, rest, err := a.splitServer(words, 1, anyNumber)
	if err != nil {
		return err
	}
	in := &invocation{name: rest[0]}
	if in.printer, err = a.printer(&o.output); err != nil {
		return err
	}
	s, err := a.resolve(&o.connectOptions, word)
	if err != nil {
		return err
	}
	source := a.argumentSource(s.MaxMessage)
	if in.arguments, err = readArguments(ctx, source, &o.arguments, rest[1:]); err != nil {
		return err
	}
	answers, err := a.newAnswerer(&o.answers, source)
	if err != nil {
		return err
	}
	if o.output.path == "" {
		ctx = a.untilStdoutCloses(ctx)
	}
	if in.client, err = a.connect(ctx, &o.clientOptions, s, answers, nil); err != nil {
		return err
	}
	ctx, cancel := in.limited(ctx)
	defer cancel()
	return run(ctx, in)
}

// lookUp returns the definition of the tool or prompt. With --no-check, it does without one.
func (in *invocation) lookUp(ctx context.Context, list mcp.List) (rawjson.Value, error) {
	item, err := in.find(ctx, list, in.name)
	if kind := fault.KindOf(err); in.arguments.noCheck && (kind == fault.Usage || kind == fault.RPC) {
		return nil, nil
	}
	return item, err
}

// namedParams returns the params of a call or of a prompt.
func (in *invocation) namedParams(argumentSchema rawjson.Value) (rawjson.Value, error) {
	object, warnings, err := in.arguments.build(schema.New(argumentSchema))
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		in.streams.Warn(warning)
	}
	return rawjson.NewObject().WithText("name", in.name).With("arguments", object), nil
}

// send makes the request and prints its result, or with --dry-run prints the params.
func (in *invocation) send(ctx context.Context, method string, params rawjson.Value, show func(context.Context, rawjson.Value) error) error {
	if params = in.arguments.withMeta(params); in.arguments.dryRun {
		return in.printer.Value(ctx, params)
	}
	result, err := in.request(ctx, method, params)
	if err == nil {
		err = checkComplete(result)
	}
	if err != nil {
		return err
	}
	return show(ctx, result)
}

func checkComplete(result rawjson.Value) error {
	switch kind := result.Get(mcp.ResultType); {
	case result.Kind() != rawjson.Object:
		return fault.Protocol.Errorf("the server's result is %s, not an object", result.Kind())
	case kind.Present() && !kind.Is(mcp.ResultComplete):
		return fault.Protocol.Errorf(`the server's result is of the unknown type %s; see it with "mcpq request"`, kind)
	default:
		return nil
	}
}

func withProgress(params, token rawjson.Value) rawjson.Value {
	return params.With(mcp.Meta, params.Get(mcp.Meta).WithDefault(mcp.MetaProgressToken, token))
}
