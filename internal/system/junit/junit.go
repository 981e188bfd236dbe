// Package junit writes the report of tests that CI systems read.
package junit

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"time"

	"mcpq/internal/system/outfile"
	"mcpq/internal/system/spool"
)

// A Report is one suite. Its cases wait on disk, since their counts come first. One goroutine uses it.
type Report struct {
	suite           string
	file            *outfile.File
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

// Create starts a report, which the caller must Discard.
func Create(path, suite string) (*Report, error) {
	file, err := outfile.Create(path, 0o666)
	if err != nil {
		return nil, err
	}
	cases, err := spool.New()
	if err != nil {
		file.Discard()
		return nil, err
	}
	return &Report{suite: suite, file: file, cases: cases, buffer: bufio.NewWriter(cases)}, nil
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
	out := bufio.NewWriter(r.file) // It keeps a failure for Flush to report.
	_, _ = fmt.Fprintf(out, `%s<testsuites><testsuite tests="%d" failures="%d" name="`, xml.Header, r.tests, r.failures)
	_ = xml.EscapeText(out, []byte(r.suite))
	_, _ = out.WriteString("\">\n")
	flushErr := r.buffer.Flush()
	_, copyErr := io.Copy(out, io.NewSectionReader(r.cases, 0, math.MaxInt64))
	_, _ = out.WriteString("</testsuite></testsuites>\n")
	if err := cmp.Or(flushErr, copyErr, out.Flush()); err != nil {
		return err
	}
	return r.file.Commit()
}

// Discard removes whatever has not been saved.
func (r *Report) Discard() {
	r.file.Discard()
	r.cases.Discard()
}
