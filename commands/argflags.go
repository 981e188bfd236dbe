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

  k=v        typed by the schema; a string stays exactly as typed
  k:=JSON    this JSON value
  k@FILE     the file's exact text (- is stdin)
  k:@FILE    the file's JSON
  a.b=v      nested
  a[0].b=v   within an array's element
  k=x k=y    an array, where the schema says so`

type argumentOptions struct {
	object          string
	meta            []string
	noCheck, dryRun bool
}

func (o *argumentOptions) flags() []cli.Flag {
	return group("Arguments",
		text(&o.object, "args", "`JSON` all the arguments, or @FILE or - for them; ARGs override"),
		repeated(&o.meta, "meta", "`K=V` add to _meta; K:=JSON works too"),
		toggle(&o.noCheck, "no-check", "send even what the schema does not allow"),
		toggle(&o.dryRun, "dry-run", "print the params, and send nothing"),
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
