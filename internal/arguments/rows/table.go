package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// A table reads CSV or TSV.
type table struct {
	Options
	header  candidate
	source  *recorder
	records *csv.Reader
	// names are the columns' as JSON, with no two alike.
	names []rawjson.Value
	// sameKey has, for the first column of each argument, all that give it.
	sameKey [][]int
	// shift turns the reader's lines into a spreadsheet's rows.
	shift int
	// noted has the notes that are not to be repeated.
	noted map[string]bool
}

func openTable(in *bufio.Reader, opts Options) (*table, error) {
	header, rest, err := findHeader(withNewlines(in), &opts)
	if err == nil {
		err = cmp.Or(opts.check(header), opts.settle(header.columns))
	}
	if err != nil {
		return nil, err
	}
	t := &table{Options: opts, header: header, source: &recorder{in: rest, limit: opts.Limit}, shift: header.index + 1, noted: map[string]bool{}}
	t.records = csv.NewReader(t.source)
	t.records.Comma, t.records.TrimLeadingSpace = header.separator, header.isPadded
	t.records.LazyQuotes, t.records.FieldsPerRecord = true, -1
	if header.index > 0 {
		opts.Note(fmt.Sprintf("the header is in row %d, and what is above it is passed over", header.index+1))
	}
	t.nameColumns()
	t.groupColumns()
	return t, nil
}

func (t *table) groupColumns() {
	firsts := map[string]int{}
	t.sameKey = make([][]int, len(t.header.columns))
	for i, c := range t.header.columns {
		if _, found := firsts[c.key.Text]; c.isSent && !found {
			firsts[c.key.Text] = i
		}
		if first := firsts[c.key.Text]; c.isSent {
			t.sameKey[first] = append(t.sameKey[first], i)
		}
	}
}

func (t *table) nameColumns() {
	var unsent []string
	taken := map[string]int{}
	for i, c := range t.header.columns {
		name := cmp.Or(c.name, "column "+strconv.Itoa(i+1))
		if taken[name]++; taken[name] > 1 {
			name += " " + strconv.Itoa(taken[name])
		}
		if t.names = append(t.names, rawjson.Quote(name)); !c.isSent && c.name != "" {
			unsent = append(unsent, c.name)
		}
	}
	t.noteUnsent(unsent)
}

// Header implements Reader.
func (t *table) Header() rawjson.Value {
	return t.object(func(int) rawjson.Value { return rawjson.Value("null") })
}

// object leaves out a column that has neither a name nor a value, as a trailing separator makes.
func (t *table) object(valueAt func(int) rawjson.Value) rawjson.Value {
	object := rawjson.Value("{")
	for i, name := range t.names {
		if value := valueAt(i); t.header.columns[i].name != "" || value.Present() && !value.Is("") {
			object = append(append(append(append(object, ","[:min(len(object)-1, 1)]...), name...), ':'), value...)
		}
	}
	return append(object, '}')
}

// Next implements Reader.
func (t *table) Next() (Row, error) {
	for {
		cells, err := t.records.Read()
		if err != nil {
			return Row{}, err
		}
		line, _ := t.records.FieldPos(0)
		text := bytes.TrimLeft(t.source.take(t.records.InputOffset()), "\r\n")
		row := Row{Number: line + t.shift}
		t.shift -= bytes.Count(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
		if t.isNoRow(row.Number, cells, text) {
			continue
		}
		row.Input = t.object(func(i int) rawjson.Value {
			return rawjson.Quote(cmp.Or(cells[min(i, len(cells)):min(i+1, len(cells))]...))
		})
		if row.Err = t.checkShape(row.Number, cells, text); row.Err == nil {
			row.Arguments, row.Err = t.arguments(row.Number, cells)
		}
		return row, nil
	}
}

// isNoRow takes a line that begins with # for a comment only if it does not have the table's shape.
func (t *table) isNoRow(number int, cells []string, text []byte) bool {
	what := ""
	switch {
	case !slices.ContainsFunc(cells, isFilled):
		return true
	case text[0] == '#' && len(cells) != len(t.names):
		what = "a comment"
	case len(cells) > 1 && slices.EqualFunc(cells, t.header.columns, func(cell string, c column) bool { return strings.TrimPrefix(cell, "\uFEFF") == c.name }):
		what = "the header again"
	default:
		return false
	}
	t.noteOnce(what, fmt.Sprintf("row %d is %s; such rows are passed over", number, what))
	return true
}

func (t *table) noteOnce(about, note string) {
	if !t.noted[about] {
		t.noted[about] = true
		t.Note(note)
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *table) checkShape(number int, cells []string, text []byte) error {
	if i := slices.IndexFunc(cells, func(cell string) bool { return !utf8.ValidString(cell) }); i >= 0 {
		return t.cellError(number, min(i, len(t.names)-1), errors.New("it is not UTF-8; save the file as CSV UTF-8"))
	}
	// Lazy quotes let 5" through, but would also let a quote that is never closed swallow the rows below.
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
		strict := csv.NewReader(bytes.NewReader(text))
		strict.Comma, strict.TrimLeadingSpace = t.records.Comma, t.records.TrimLeadingSpace
		if _, err := strict.Read(); errors.Is(err, csv.ErrQuote) {
			return fmt.Errorf("row %d: a quote is not closed where its cell ends, and has run over %d lines, none of which is sent; double any quote within a cell",
				number, len(bytes.Split(bytes.TrimSpace(text), []byte("\n"))))
		}
	}
	if len(cells) > len(t.names) && slices.ContainsFunc(cells[len(t.names):], isFilled) {
		return fmt.Errorf("row %d has %d cells, but the header ends at column %s; put quotes around a cell that has %q in it",
			number, len(cells), t.names[len(t.names)-1], t.records.Comma)
	}
	if !t.NoCheck && isTotals(cells) {
		return fmt.Errorf("row %d looks like the table's totals, and is not sent; delete it, or give --no-check if it is data", number)
	}
	return nil
}

// isTotals reports a row that has the word for a sum, and besides that only numbers.
func isTotals(cells []string) bool {
	first := slices.IndexFunc(cells, isFilled)
	switch strings.ToLower(strings.Trim(cells[first], " :")) {
	case "total", "totals", "subtotal", "grand total":
		rest := cells[first+1:]
		return slices.ContainsFunc(rest, isFilled) && !strings.ContainsFunc(strings.Join(rest, ""), unicode.IsLetter)
	default:
		return false
	}
}

func (t *table) cellError(number, index int, err error) error {
	return fmt.Errorf("row %d, column %s: %w", number, t.names[index], err)
}

// A recorder keeps what has been read until it is taken, and fails if that is more than a row may be.
type recorder struct {
	in    io.Reader
	limit int
	kept  bytes.Buffer
	taken int64
}

func (r *recorder) Read(p []byte) (int, error) {
	if r.kept.Len() > r.limit {
		return 0, fmt.Errorf("a row is larger than the limit of %s; look for a quote that is not closed", units.FormatSize(r.limit))
	}
	n, err := r.in.Read(p)
	r.kept.Write(p[:n])
	return n, err
}

// take returns the text up to an offset, which is good until the next Read.
func (r *recorder) take(offset int64) []byte {
	text := r.kept.Next(int(offset - r.taken))
	r.taken = offset
	return text
}
