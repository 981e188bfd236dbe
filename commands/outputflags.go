package commands

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/output"
)

type outputOptions struct {
	json, exitStatus         bool
	filter, path             string
	filterFile               string
	variables, jsonVariables []string
	maxOutput                int
	assertions               []string
	format                   string
	columns                  string
	rawCells, noHeader       bool
	// scope is filled in by printer.
	scope output.Scope
}

func jsonFlag(into *bool) cli.Flag {
	return group("Output", toggle(into, "json", "print results and errors as JSON"))[0]
}

// lineFlags returns the output flags without -o, for commands that print one line at a time.
func (o *outputOptions) lineFlags() []cli.Flag {
	return group("Output",
		jsonFlag(&o.json),
		text(&o.filter, "jq,q", "`FILTER` filter the result with a jq expression, in which \"text\" is the result's text and \"data\" is its structured content or its text parsed as JSON"),
		repeated(&o.variables, "jq-arg", "`NAME=VALUE` set $NAME in the filter to a string"),
		repeated(&o.jsonVariables, "jq-argjson", "`NAME=JSON` set $NAME in the filter to a JSON value"),
		notEmpty(&o.filterFile, "jq-file", "`FILE` read the --jq filter from a file"),
		toggle(&o.exitStatus, "exit-status,e", "exit 1 if the last output is false or null, or if there is no output"),
	)
}

func (o *outputOptions) flags() []cli.Flag {
	return append(o.lineFlags(), group("Output",
		text(&o.path, "output,o", "`FILE` write to this file, which is replaced only on success; with DIR/, write each content block to its own file"),
	)...)
}

func (o *outputOptions) tableFlags() []cli.Flag {
	return group("Output",
		choice(&o.format, "format", "print the result as rows with a header", output.Formats()...),
		text(&o.columns, "columns", "`NAMES` with --format, the columns to print, in order, as in a,b.c"),
		toggle(&o.noHeader, "no-header", "omit the header row"),
		toggle(&o.rawCells, "raw-cells", "do not add a ' before cells that a spreadsheet would treat as formulas, or strip it from the input of batch --rows, where it also lets backslashes through"),
	)
}

func (o *outputOptions) assertFlags() []cli.Flag {
	return group("Output", repeated(&o.assertions, "assert", "`FILTER` exit 1 if this jq filter outputs false, null or nothing"))
}

func (o *outputOptions) limitFlags() []cli.Flag {
	return group("Output", fromEnvironment(size(&o.maxOutput, "max-output", `if the output is larger than this, print only its beginning and save the result for "mcpq show"`), "MCPQ_MAX_OUTPUT"))
}

// printer returns the Printer for these flags. It compiles the filter and checks that the destination is writable, so call it
// before any request is sent.
func (o *outputOptions) printer(e *env) (p *output.Printer, err error) {
	p = &output.Printer{
		Streams: e.streams, JSON: o.json, ExitStatus: o.exitStatus, Path: o.path, MaxOutput: o.maxOutput,
		Format: o.format, Picked: o.columns, RawCells: o.rawCells, NoHeader: o.noHeader,
	}
	switch {
	case o.format != "" && o.json:
		return nil, fault.Usage.Errorf("--format and --json contradict each other")
	case o.format == "" && (o.columns != "" || o.rawCells):
		return nil, fault.Usage.Errorf("--columns and --raw-cells need --format table, csv or tsv")
	}
	o.scope.Stderr = e.streams
	if err := cmp.Or(o.scope.Define("--jq-arg", o.variables, false), o.scope.Define("--jq-argjson", o.jsonVariables, true)); err != nil {
		return nil, err
	}
	if p.Filter, err = o.compileFilter(); err != nil {
		return nil, err
	}
	return p, cmp.Or(e.protectFiles(p), p.CheckDestination())
}

func (o *outputOptions) compileFilter() (*output.Filter, error) {
	switch {
	case o.filter != "" && o.filterFile != "":
		return nil, fault.Usage.Errorf("--jq and --jq-file both give the filter; leave one out")
	case o.filter != "":
		return output.CompileFilter("--jq", o.filter, &o.scope)
	case o.filterFile == "":
		return nil, nil
	}
	source, err := textfile.Read(o.filterFile)
	if err != nil {
		return nil, fault.Usage.Errorf("--jq-file: %w", err)
	}
	return output.CompileFilter("--jq-file", string(source), &o.scope)
}
