package commands

import (
	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/output"
)

type outputOptions struct {
	json, exitStatus bool
	filter, path     string
	variables        []string
	assertions       []string
	format           string
	columns          string
	rawCells         bool
}

func jsonFlag(into *bool) cli.Flag {
	return group("Output", toggle(into, "json", "print JSON, and report failures as JSON"))[0]
}

// lineFlags are for commands that print a line at a time.
func (o *outputOptions) lineFlags() []cli.Flag {
	return group("Output",
		jsonFlag(&o.json),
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

func (o *outputOptions) tableFlags() []cli.Flag {
	return group("Output",
		choice(&o.format, "format", "print rows under a header", output.Formats()...),
		text(&o.columns, "columns", "`NAMES` pick and order the columns, as in a,b.c"),
		toggle(&o.rawCells, "raw-cells", "put no ' before a text that a spreadsheet would evaluate, and take none off in --rows"),
	)
}

func (o *outputOptions) assertFlags() []cli.Flag {
	return group("Output", repeated(&o.assertions, "assert", "`FILTER` exit 1 unless this has outputs, and none is false or null"))
}

// printer compiles the filter and tries the destination, so it comes before anything is sent.
func (o *outputOptions) printer(e *env) (p *output.Printer, err error) {
	p = &output.Printer{Streams: e.streams, JSON: o.json, ExitStatus: o.exitStatus, Path: o.path, Format: o.format, Picked: o.columns, RawCells: o.rawCells}
	switch {
	case o.format != "" && o.json:
		return nil, fault.Usage.Errorf("--format and --json contradict each other")
	case o.format == "" && (o.columns != "" || o.rawCells):
		return nil, fault.Usage.Errorf("--columns and --raw-cells need --format table, csv or tsv")
	case o.filter != "":
		p.Filter, err = output.CompileFilter(o.filter, o.variables)
	}
	if err == nil {
		err = p.CheckDestination()
	}
	return p, err
}
