package commands

import (
	"cmp"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/junit"
	"mcpq/output"
)

// withReport calls run with the report for --junit, or with nil if path is empty, and saves the report however run ends. The
// function run returns two errors: verdict is the outcome of its tests, and cut says why it stopped early. The report records
// cut as a failed test.
func withReport(e *env, path string, words []string, run func(*junit.Report) (verdict, cut error)) (err error) {
	if path == "" {
		verdict, cut := run(nil)
		return cmp.Or(cut, verdict)
	}
	ref, _, _ := e.line.splitServer(words, 0, anyNumber) // run reports any error in the arguments.
	report, err := junit.Create(path, e.streams.Secrets.Redact(ref.String()))
	if err != nil {
		return fault.Local.Errorf("--junit: %w", err)
	}
	defer report.Discard()
	verdict, cut := run(report)
	if cut != nil {
		report.Add("the "+e.line.command().Name+" runs to its end", 0, e.streams.Secrets.Redact(cut.Error()))
	}
	e.shutdown.closer(func() { err = output.WriteError(report.Save()) })() // Running as a closer keeps the shutdown timeout from cutting this short.
	return cmp.Or(cut, err, verdict)
}
