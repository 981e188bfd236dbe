// Package junit writes the report of tests that CI systems read.
package junit

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"time"

	"mcpq/internal/system/outfile"
	"mcpq/internal/system/spool"
)

// A Report is one suite. Its cases wait on disk, since their counts come first. One goroutine uses it.
type Report struct {
	path, suite     string
	cases           *spool.File
	buffer          *bufio.Writer
	tests, failures int
}

type testCase struct {
	XMLName xml.Name `xml:"testcase"`
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Seconds string   `xml:"time,attr"`
	Failure *failure `xml:"failure"`
}

type failure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Create starts a report, which the caller must Discard. It at once replaces any earlier
// report by one with a failure, which is what stays if the run never gets to Save.
func Create(path, suite string) (*Report, error) {
	if !outfile.IsStream(path) {
		if err := saveUnfinished(path, suite); err != nil {
			_ = os.Remove(outfile.Resolve(path)) // If the earlier report cannot be removed either, the error says so well enough.
			return nil, err
		}
	}
	return newReport(path, suite)
}

func newReport(path, suite string) (*Report, error) {
	cases, err := spool.New()
	if err != nil {
		return nil, err
	}
	return &Report{path: path, suite: suite, cases: cases, buffer: bufio.NewWriter(cases)}, nil
}

func saveUnfinished(path, suite string) error {
	r, err := newReport(path, suite)
	if err != nil {
		return err
	}
	defer r.Discard()
	r.Add("mcpq runs to its end", 0, "mcpq was stopped before it could write this report")
	return r.Save()
}

// Add notes a case, which has passed if there is no reason that it failed.
func (r *Report) Add(name string, took time.Duration, reason string) {
	c := testCase{Class: r.suite, Name: name, Seconds: fmt.Sprintf("%.3f", took.Seconds())}
	if r.tests++; reason != "" {
		r.failures++
		c.Failure = &failure{fmt.Sprintf("%.200s", reason), reason}
	}
	text, _ := xml.Marshal(c)                 // It has only strings.
	_, _ = r.buffer.Write(append(text, '\n')) // Save reports a failure.
}

// Save puts the report in its place.
func (r *Report) Save() error {
	file, err := outfile.Create(r.path, 0o666)
	if err != nil {
		return err
	}
	defer file.Discard()
	out := bufio.NewWriter(file) // It keeps a failure for Flush to report.
	_, _ = fmt.Fprintf(out, `%s<testsuites><testsuite tests="%d" failures="%d" name="`, xml.Header, r.tests, r.failures)
	_ = xml.EscapeText(out, []byte(r.suite))
	_, _ = out.WriteString("\">\n")
	flushErr := r.buffer.Flush()
	_, copyErr := io.Copy(out, r.cases.Reader())
	_, _ = out.WriteString("</testsuite></testsuites>\n")
	if err := cmp.Or(flushErr, copyErr, out.Flush()); err != nil {
		return err
	}
	return file.Commit()
}

// Discard gives back the space of the cases.
func (r *Report) Discard() { r.cases.Discard() }
