package commands

import (
	"cmp"
	"context"

	"mcpq/internal/client"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/args"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
)

const argumentForms = `Each ARG is one of:

  k=v        converted to the type in the schema; a string is sent unchanged
  k:=JSON    a JSON value
  k@FILE     the file's exact text (use - for stdin)
  k:@FILE    the file's contents, parsed as JSON
  a.b=v      a field of a nested object
  a[0].b=v   a field of an array element
  k=x k=y    an array, if the schema says that k is one`

type argumentOptions struct {
	object          string
	meta            []string
	noCheck, dryRun bool
}

func (o *argumentOptions) flags() []cli.Flag {
	return group("Arguments",
		text(&o.object, "args", "`JSON` give all the arguments as a JSON object, as @FILE, or as - for stdin; ARGs override its fields"),
		repeated(&o.meta, "meta", "`K=V` add a field to the request's _meta; K:=JSON also works"),
		toggle(&o.noCheck, "no-check", "do not validate the arguments against the schema"),
		toggle(&o.dryRun, "dry-run", "print the request's params without sending it"),
	)
}

func argumentSource(e *env, limit int) *args.Source {
	return &args.Source{Stdin: e.streams.In, Limit: cmp.Or(limit, frame.DefaultLimit)}
}

// read parses --args, --meta and the ARG words. It returns when ctx ends, even if it is blocked on a file such as stdin.
func (o *argumentOptions) read(ctx context.Context, source *args.Source, words []string) (*client.Arguments, error) {
	return wait.Do(ctx, func() (_ *client.Arguments, err error) {
		read := &client.Arguments{NoCheck: o.noCheck}
		if read.Object, err = source.Object(o.object); err != nil {
			return nil, fault.Usage.Errorf("--args: %w", err)
		}
		meta, err := source.Parse(o.meta)
		if err == nil {
			read.Meta, err = args.Flat(nil, meta)
		}
		if err != nil {
			return nil, fault.Usage.Errorf("--meta: %w", err)
		}
		read.Words, err = source.Parse(words)
		return read, fault.Usage.Wrap(err)
	})
}
