package commands

import (
	"cmp"
	"context"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const argumentForms = `Each ARG is one of:

  k=v        typed by the schema; a string stays exactly as typed
  k:=JSON    this JSON value
  k@FILE     the file's exact text (- is stdin)
  k:@FILE    the file's JSON
  a.b=v      nested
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

// arguments are the words and flags that make up params, with their files read.
type arguments struct {
	*argumentOptions
	object, meta rawjson.Value
	words        []args.Arg
}

func (a *app) argumentSource(limit int) *args.Source {
	return &args.Source{Stdin: a.streams.In, Limit: cmp.Or(limit, frame.DefaultLimit)}
}

func readArguments(ctx context.Context, source *args.Source, o *argumentOptions, words []string) (*arguments, error) {
	return wait.Do(ctx, func() (_ *arguments, err error) {
		read := &arguments{argumentOptions: o}
		if read.object, err = source.Object(o.object); err != nil {
			return nil, fault.Usage.Errorf("--args: %w", err)
		}
		meta, err := source.Parse(o.meta)
		if err == nil {
			read.meta, err = args.Flat(nil, meta)
		}
		if err != nil {
			return nil, fault.Usage.Errorf("--meta: %w", err)
		}
		read.words, err = source.Parse(words)
		return read, fault.Usage.Wrap(err)
	})
}

// build types the arguments by a schema, and checks them against it.
func (r *arguments) build(s schema.Schema) (object rawjson.Value, warnings []string, err error) {
	object, err = args.Build(r.object, r.words, s)
	if err == nil && !r.noCheck {
		warnings, err = s.Check(object)
	}
	return object, warnings, fault.Usage.Wrap(err)
}

func (r *arguments) withMeta(params rawjson.Value) rawjson.Value {
	for key, value := range r.meta.Members() {
		params = params.WithPath(value, mcp.Meta, key.Text())
	}
	return params
}
