package commands

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/check"
	"mcpq/internal/client"
	"mcpq/internal/system/junit"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type checkOptions struct {
	clientOptions
	failOn  check.Severity
	ignored []string
	junit   string
}

func checkCommand(e *env) *cli.Command {
	o := checkOptions{failOn: check.Error}
	return &cli.Command{
		Usage: "check a server for problems that break clients", ArgsUsage: "SERVER",
		UsageText: `mcpq check demo
mcpq check --fail-on warning --junit check.xml -- node server.js`,
		Description: "Prints one finding per line, with its severity, rule, item and message separated by tabs. " +
			"An error violates the specification or breaks an official client. A warning breaks at least one host. " +
			"Exits 1 if there is an error.\n\n" +
			"No tool is called. Each request times out after 20 seconds, unless you set --timeout.",
		Flags: slices.Concat(group("Check",
			choice(&o.failOn, "fail-on", "exit 1 on a finding of this severity or higher (default error)", string(check.Error), string(check.Warning)),
			repeated(&o.ignored, "ignore", "`RULE` ignore the findings of this rule"),
			text(&o.junit, "junit", "`FILE` write a JUnit report, with a test for each rule"),
		), o.output.flags(), o.output.tableFlags(), o.clientFlags(e)),
		Action: action(e, &o, runCheck),
	}
}

func runCheck(ctx context.Context, e *env, o *checkOptions, words []string) error {
	return withReport(e, o.junit, words, func(report *junit.Report) (verdict, cut error) {
		ref, _, err := e.line.splitServer(words, 0, 0)
		if err = cmp.Or(err, o.checkIgnored()); err != nil {
			return nil, err
		}
		printer, err := o.output.printer(e)
		if err != nil {
			return nil, err
		}
		findings, cut := o.inspect(ctx, e, ref)
		if cut != nil && findings == nil {
			return nil, cut
		}
		if report != nil {
			o.addTests(report, findings)
		}
		if verdict = printFindings(ctx, printer, findings); verdict == nil && slices.ContainsFunc(findings, o.fails) {
			verdict = output.Silent{Err: fault.Failed.Errorf("the server failed its check")}
		}
		return verdict, cut
	})
}

func (o *checkOptions) fails(f check.Finding) bool {
	return f.Severity == check.Error || o.failOn == check.Warning
}

func (o *checkOptions) checkIgnored() error {
	var names []string
	for _, rule := range check.Rules() {
		names = append(names, rule.Name)
	}
	for _, name := range o.ignored {
		if err := suggest.CheckChoice(name, names); err != nil {
			return fault.Usage.Errorf("--ignore: %w", err)
		}
	}
	return nil
}

// inspect checks the server over a direct connection. It ignores the keep setting, the rules and the pins of the server's config entry.
func (o *checkOptions) inspect(ctx context.Context, e *env, ref target.Ref) (findings []check.Finding, err error) {
	s, answers, err := o.prepare(e, ref)
	if err != nil {
		return nil, err
	}
	o.live, o.direct, o.withoutRules = true, true, true
	s.Timeout = cmp.Or(s.Timeout, defaultCheckTimeout)
	err = o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) (err error) {
		findings, err = client.Inspect(ctx, route, client.Options{Answers: answers, Streams: e.streams, Verbose: o.verbose}, e.shutdown.closer)
		return err
	})
	var kept []check.Finding
	for _, f := range findings {
		if f.Message = e.streams.Secrets.Redact(f.Message); !slices.Contains(o.ignored, f.Rule) {
			kept = append(kept, f)
		}
	}
	check.Sort(kept)
	return kept, err
}

func printFindings(ctx context.Context, printer *output.Printer, findings []check.Finding) error {
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(append([]check.Finding{}, findings...)))
	}
	rows := make([][]string, len(findings))
	for i, f := range findings {
		rows[i] = []string{string(f.Severity), f.Rule, f.Item, f.Text()}
	}
	return printer.Report(rows)
}

func (o *checkOptions) addTests(report *junit.Report, findings []check.Finding) {
	for _, rule := range check.Rules() {
		var lines []string
		for _, f := range findings {
			if f.Rule == rule.Name && o.fails(f) {
				lines = append(lines, f.Item+": "+f.Text())
			}
		}
		if rule.Name != check.OutputMismatch && !slices.Contains(o.ignored, rule.Name) { // That rule needs a tool call, and check makes none.
			report.Add(rule.Name, 0, strings.Join(lines, "\n"))
		}
	}
}
