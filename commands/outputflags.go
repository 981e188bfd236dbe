package commands

import (
	"github.com/urfave/cli/v2"

	"mcpq/output"
)

type outputOptions struct {
	json, exitStatus bool
	filter, path     string
	variables        []string
}

// lineFlags are for commands that print a line at a time.
func (o *outputOptions) lineFlags() []cli.Flag {
	return group("Output",
		toggle(&o.json, "json", "print JSON, and report failures as JSON"),
		text(&o.filter, "jq,q", "`FILTER` filter the JSON with jq; also defines text and data"),
		repeated(&o.variables, "jq-arg", "`NAME=VALUE` set $NAME in the filter"),
		toggle(&o.exitStatus, "exit-status,e", "exit 1 if the last output is false or null, or there is none"),
	)
}

func (o *outputOptions) flags() []cli.Flag {
	return append(o.lineFlags(), group("Output",
		text(&o.path, "output,o", "`FILE` write to a file, whole or not at all; DIR/ takes every block"),
	)...)
}

// printer compiles the filter, so it comes before anything is sent.
func (o *outputOptions) printer(e *env) (p *output.Printer, err error) {
	p = &output.Printer{Streams: e.streams, JSON: o.json, ExitStatus: o.exitStatus, Path: o.path}
	if o.filter != "" {
		p.Filter, err = output.CompileFilter(o.filter, o.variables)
	}
	return p, err
}
