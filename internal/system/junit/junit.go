// Package junit writes test reports in the JUnit XML format that CI systems read.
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

// A Report is one test suite. Its cases are buffered on disk, because the XML gives their counts before them. It is not safe for concurrent use.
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

// Create starts a report, which the caller must Discard. It immediately replaces any earlier report with one that has a failing
// case, so a run that never reaches Save shows as failed.
func Create(path, suite string) (*Report, error) {
	if !outfile.IsStream(path) {
		if err := saveUnfinished(path, suite); err != nil {
			_ = os.Remove(outfile.Resolve(path)) // Try not to leave a stale report; err is reported either way.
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

// Add records a test case. An empty reason means that it passed.
func (r *Report) Add(name string, took time.Duration, reason string) {
	c := testCase{Class: r.suite, Name: name, Seconds: fmt.Sprintf("%.3f", took.Seconds())}
	if r.tests++; reason != "" {
		r.failures++
		c.Failure = &failure{fmt.Sprintf("%.200s", reason), reason}
	}
	text, _ := xml.Marshal(c)                 // Marshalling strings cannot fail.
	_, _ = r.buffer.Write(append(text, '\n')) // Save reports a failure.
}

// Save writes the report to its path.
func (r *Report) Save() error {
	file, err := outfile.Create(r.path, 0o666)
	if err != nil {
		return err
	}
	defer file.Discard()
	out := bufio.NewWriter(file) // Flush reports any write error.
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

// Discard deletes the temporary file that holds the cases.
func (r *Report) Discard() { r.cases.Discard() }
