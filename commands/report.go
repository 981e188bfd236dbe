package commands

import (
	"cmp"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/junit"
	"mcpq/output"
)

// withReport gives run the report of --junit, or nil if path is empty, and saves that whatever becomes of the run.
// Run returns its verdict, and apart from that why it was cut short, which the report gets as a failed test.
func withReport(e *env, path string, words []string, run func(*junit.Report) (verdict, cut error)) (err error) {
	if path == "" {
		verdict, cut := run(nil)
		return cmp.Or(cut, verdict)
	}
	ref, _, _ := e.line.splitServer(words, 0, anyNumber) // Run reports a mistake in the words.
	report, err := junit.Create(path, e.streams.Secrets.Redact(ref.String()))
	if err != nil {
		return fault.Local.Errorf("--junit: %w", err)
	}
	defer report.Discard()
	verdict, cut := run(report)
	if cut != nil {
		report.Add("the "+e.line.command().Name+" runs to its end", 0, e.streams.Secrets.Redact(cut.Error()))
	}
	e.shutdown.closer(func() { err = output.WriteError(report.Save()) })() // An interrupt does not cut a closer short.
	return cmp.Or(cut, err, verdict)
}
