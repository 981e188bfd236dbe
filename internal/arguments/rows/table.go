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
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

// A table reads CSV or TSV.
type table struct {
	Options
	header  candidate
	records recordReader
	// cells parses CSV from text, which is reset to each row in turn.
	cells *csv.Reader
	text  *bufio.Reader
	// names are the column names as JSON strings, made unique.
	names []rawjson.Value
	// sameKey lists the indexes of all columns for one argument, at the index of the first such column.
	sameKey [][]int
	// number is the number of the last row read, as a spreadsheet shows it.
	number int
	// noted records the kinds of note already shown, so that each is shown only once.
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
	t := &table{Options: opts, header: header, text: bufio.NewReader(nil), number: header.index + 1, noted: map[string]bool{}, records: recordReader{
		in: bufio.NewReader(rest), separator: byte(header.separator), isPadded: header.isPadded,
		maxCells: max(len(header.columns), maxCells), record: frame.Buffer{Limit: opts.Limit},
	}}
	t.cells = t.newReader(t.text)
	if header.index > 0 {
		opts.Note(fmt.Sprintf("the header is in row %d, and the rows above it are skipped", header.index+1))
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
		if t.names = append(t.names, rawjson.QuoteBytes(name)); !c.isSent && c.name != "" {
			unsent = append(unsent, c.name)
		}
	}
	t.noteUnsent(unsent)
}

// Header implements Reader.
func (t *table) Header() rawjson.Value {
	return t.object(func(int) rawjson.Value { return rawjson.Value("null") })
}

// object builds a JSON object with a member for each column. It omits a column with no name and no value, which a trailing separator creates.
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
		t.number++
		row := Row{Number: t.number}
		text, err := t.records.next()
		if _, isTooLarge := frame.IsTooLarge(err); isTooLarge {
			row.Err = fmt.Errorf("row %d is larger than the limit of %s; look for a quote that is not closed", row.Number, units.FormatSize(t.Limit))
			return row, nil
		} else if err != nil {
			return row, err
		}
		t.text.Reset(bytes.NewReader(text))
		cells, _ := t.cells.Read() // With LazyQuotes, Read fails only for an empty line, which has no cells.
		if t.isNoRow(row.Number, cells, text) {
			continue
		}
		row.Saved = t.row(cells, rawjson.Quote[string])
		if row.Input = row.Saved; t.restore(row.Number, cells, text) {
			row.Input = t.row(cells, rawjson.QuoteBytes)
		}
		if row.Err = t.checkShape(row.Number, cells, text); row.Err == nil {
			row.Arguments, row.Err = t.arguments(row.Number, withoutBlanks(cells, text))
		}
		return row, nil
	}
}

func (t *table) row(cells []string, quote func(string) rawjson.Value) rawjson.Value {
	return t.object(func(i int) rawjson.Value { return quote(cmp.Or(cells[min(i, len(cells)):min(i+1, len(cells))]...)) })
}

// restore changes the cells in place to their original text: it puts back CRLFs and removes formula-escaping apostrophes.
// It reports whether Row.Input must be built separately from Row.Saved, which is also so for invalid UTF-8.
func (t *table) restore(number int, cells []string, text []byte) (differs bool) {
	// The CSV reader turns CRLF into \n, even inside a cell. That is correct only if the file itself has CRLF line endings.
	if inner := bytes.TrimRight(text, "\r\n"); !t.header.endsInCRLF && bytes.Contains(inner, []byte("\r\n")) && utf8.Valid(inner) {
		const standIn = "\xff\n"
		// This row has already parsed once.
		again, _ := t.newReader(bytes.NewReader(bytes.ReplaceAll(inner, []byte("\r\n"), []byte(standIn)))).Read()
		for i := range min(len(cells), len(again)) {
			cells[i], differs = strings.ReplaceAll(again[i], standIn, "\r\n"), true
		}
	}
	for i, saved := range cells {
		if cells[i] = t.unescaped(saved); cells[i] != saved {
			t.noteOnce("apostrophe", fmt.Sprintf("row %d has a ' that escapes a formula; it is removed from such cells, unless you give --raw-cells", number))
			differs = true
		}
	}
	return differs || !utf8.Valid(text)
}

// withoutBlanks empties the cells that contain only whitespace, unless they are quoted.
func withoutBlanks(cells []string, text []byte) []string {
	hasQuotes := bytes.IndexByte(text, '"') >= 0
	for i, c := range cells {
		if c != "" && !isFilled(c) && (!hasQuotes || !bytes.Contains(text, []byte(`"`+c+`"`))) {
			cells[i] = ""
		}
	}
	return cells
}

func (t *table) newReader(in io.Reader) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.TrimLeadingSpace, r.LazyQuotes, r.FieldsPerRecord = t.header.separator, t.header.isPadded, true, -1
	return r
}

// isNoRow reports whether a line should be skipped because it is blank, a comment or a repeat of the header.
func (t *table) isNoRow(number int, cells []string, text []byte) bool {
	what := ""
	switch {
	case !slices.ContainsFunc(cells, isFilled):
		return true
	case t.mayBeComment(cells, text) && (len(cells) == 1 || strings.HasPrefix(strings.TrimLeft(cells[0], "#"), " ")):
		what = "a comment"
	case len(cells) > 1 && slices.EqualFunc(cells, t.header.columns, func(cell string, c column) bool { return strings.TrimPrefix(cell, "\uFEFF") == c.name }):
		what = "the header again"
	default:
		return false
	}
	t.noteOnce(what, fmt.Sprintf("row %d is %s; such rows are skipped", number, what))
	return true
}

// mayBeComment reports whether a line begins with # and has another number of cells than the header.
func (t *table) mayBeComment(cells []string, text []byte) bool {
	return text[0] == '#' && len(cells) != len(t.names)
}

func (t *table) noteOnce(about, note string) {
	if !t.noted[about] {
		t.noted[about] = true
		t.Note(note)
	}
}

func isFilled(cell string) bool { return strings.TrimSpace(cell) != "" }

func (t *table) checkShape(number int, cells []string, text []byte) error {
	if t.mayBeComment(cells, text) {
		return fmt.Errorf("row %d may be a comment or data, and is not sent; put a space after the # of a comment, or quotes around the first cell of data", number)
	}
	for i, c := range cells[:min(len(cells), len(t.names))] {
		if t.header.columns[i].isSent && !utf8.ValidString(c) {
			return t.cellError(number, i, errors.New("it is not UTF-8; save the file as CSV UTF-8"))
		}
		if t.header.columns[i].isSent && !t.header.columns[i].isJSON && t.header.separator == '\t' && !t.RawCells && mayHaveEscapes(c) {
			return t.cellError(number, i, errors.New("its backslashes may be escapes, as --format tsv writes them; save the table as CSV, or add --raw-cells to send them as they are"))
		}
	}
	// LazyQuotes accepts a cell such as 5", but also lets an unclosed quote swallow the following rows.
	// So multi-line rows are parsed strictly.
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
		strict := t.newReader(bytes.NewReader(text))
		strict.LazyQuotes = false
		if _, err := strict.Read(); errors.Is(err, csv.ErrQuote) {
			return fmt.Errorf("row %d: a quote is not closed where its cell ends, and has run over %d lines, none of which is sent; double any quote within a cell",
				number, len(bytes.Split(bytes.TrimSpace(text), []byte("\n"))))
		}
	}
	if len(cells) > len(t.names) && slices.ContainsFunc(cells[len(t.names):], isFilled) {
		count := strconv.Itoa(len(cells))
		if len(cells) > maxCells {
			count = "over " + strconv.Itoa(len(cells)-1)
		}
		return fmt.Errorf("row %d has %s cells, but the header ends at column %s; put quotes around a cell that has %q in it",
			number, count, t.names[len(t.names)-1], t.header.separator)
	}
	if !t.NoCheck && isTotals(cells) {
		return fmt.Errorf("row %d looks like the table's totals, and is not sent; delete it, or give --no-check if it is data", number)
	}
	return nil
}

// mayHaveEscapes reports whether a cell has backslashes, and each of them could be an escape of jq's @tsv.
func mayHaveEscapes(cell string) bool {
	return strings.Contains(cell, `\`) && !strings.Contains(strings.NewReplacer(`\\`, "", `\t`, "", `\n`, "", `\r`, "").Replace(cell), `\`)
}

// isTotals reports whether a row looks like a totals row: a label such as "Total", followed only by numbers.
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
