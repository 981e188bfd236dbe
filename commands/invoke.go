package commands

import (
	"context"
	"slices"
	"sync"

	"mcpq/internal/client"
	"mcpq/internal/target"

	"github.com/urfave/cli/v2"

	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// invokeOptions are the flags of call, read, prompt and request.
type invokeOptions struct {
	clientOptions
	arguments argumentOptions
	// check, if set, does further validation after the variables of the jq filters have been defined.
	check func() error
}

func (o *invokeOptions) flags(e *env) []cli.Flag {
	return slices.Concat(o.arguments.flags(), o.resultFlags(e))
}

func (o *invokeOptions) resultFlags(e *env) []cli.Flag {
	return slices.Concat(o.clientOptions.flags(e), o.output.assertFlags(), o.output.limitFlags())
}

// An invocation is a command of the form SERVER NAME [ARG...], connected and ready.
type invocation struct {
	*client.Client
	line       commandLine
	printer    *output.Printer
	name       string
	arguments  *client.Arguments
	dryRun     bool
	assertions output.Assertions
}

// invoke is like withInvocation, but applies --timeout to run.
func (o *invokeOptions) invoke(ctx context.Context, e *env, words []string, run func(context.Context, *invocation) error) error {
	return o.withInvocation(ctx, e, words, func(ctx context.Context, in *invocation) error {
		ctx, cancel := in.WithTimeout(ctx)
		defer cancel()
		return run(ctx, in)
	})
}

// withInvocation connects to the server and calls run. It validates as much as it can before it starts the server.
func (o *invokeOptions) withInvocation(ctx context.Context, e *env, words []string, run func(context.Context, *invocation) error) error {
	ref, rest, err := e.line.splitServer(words, 1, anyNumber)
	if err != nil {
		return err
	}
	in := &invocation{line: e.line, name: rest[0], dryRun: o.arguments.dryRun}
	if in.printer, err = o.output.printer(e); err != nil {
		return err
	}
	if in.assertions, err = output.CompileAssertions(o.output.assertions, &o.output.scope); err != nil {
		return err
	}
	if o.check != nil {
		if err := o.check(); err != nil {
			return err
		}
	}
	s, err := o.resolver(e).Resolve(ref)
	if err != nil {
		return err
	}
	source := argumentSource(e, s.MaxMessage)
	if in.arguments, err = o.arguments.read(ctx, source, rest[1:]); err != nil {
		return err
	}
	answers, err := o.answers.read(e, source)
	if err != nil {
		return err
	}
	if o.output.path == "" {
		ctx = untilStdoutCloses(ctx, e)
	}
	return o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error {
		return o.connect(ctx, e, route, answers, func(c *client.Client) error {
			in.Client = c
			return run(ctx, in)
		})
	})
}

// get sends the request and prints its result with show. With --dry-run it only prints the params.
func (in *invocation) get(ctx context.Context, method string, params rawjson.Value, show func(context.Context, rawjson.Value) error) error {
	if in.dryRun {
		return in.show(ctx, params, in.printer.Value)
	}
	result, err := in.Get(ctx, method, params)
	if err != nil {
		return err
	}
	return in.show(ctx, result, show)
}

// show prints a result with write, and then checks it against the --assert filters.
func (in *invocation) show(ctx context.Context, result rawjson.Value, write func(context.Context, rawjson.Value) error) error {
	unmet := sync.OnceValue(func() error { return in.assertions.Check(ctx, result) })
	if in.printer.Path != "" {
		in.printer.Check = unmet
	}
	if err := write(ctx, result); err != nil {
		return err
	}
	return unmet()
}
