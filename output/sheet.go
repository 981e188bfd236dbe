package output

// This file collects rows for a table whose columns are known only after the last row.

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"iter"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/spool"
	"mcpq/internal/wire/rawjson"
)

// maxColumns is the column limit of a spreadsheet.
const maxColumns = 16384

// A Part supplies adjacent columns of a row: one for each member of an object, one for each index of an array, or one called
// "value" for a scalar.
type Part struct {
	// Name is prefixed to a column's name if a part with a lower Rank has a column of the same name.
	Name  string
	Rank  int
	Value rawjson.Value
}

type column struct {
	part int
	name string
}

// A Sheet prints rows under a header that covers the columns of all rows. It buffers the rows in a file until Finish, except
// for CSV or TSV with picked columns. It is not safe for concurrent use.
type Sheet struct {
	printer *Printer
	picked  []string
	out     *Sink
	// parts holds the latest row's parts. The header uses their names and ranks.
	parts   []Part
	columns []column
	indexes map[column]int
	// found records which of the picked columns have appeared in any row.
	found []bool

	held   *spool.Rows
	widths layout
	// csv writes to line.
	csv  *csv.Writer
	line bytes.Buffer
}

// NewSheet returns a Sheet, which the caller must Discard. The parts give the columns that the sheet has even if no row is added.
func (p *Printer) NewSheet(out *Sink, parts ...Part) (s *Sheet, err error) {
	picked := p.PickedColumns()
	s = &Sheet{printer: p, out: out, picked: picked, indexes: map[column]int{}, found: make([]bool, len(picked))}
	s.csv = csv.NewWriter(&s.line)
	if _, err = s.cells(parts); err != nil {
		return nil, err
	}
	if picked != nil && p.Format != formatTable {
		s.writeHeader(slices.Clone(picked))
		return s, nil
	}
	if s.held, err = spool.NewRows(); err != nil {
		return nil, err
	}
	return s, nil
}

// Discard drops the buffered rows.
func (s *Sheet) Discard() {
	if s.held != nil {
		s.held.Discard()
	}
}

// Add adds a row, which must have the same parts as every other row. If there are too many columns it returns an error, but
// still keeps the row.
func (s *Sheet) Add(parts ...Part) error {
	cells, err := s.cells(parts)
	if s.held == nil {
		s.writeRow(cells)
		return err
	}
	if s.held.Add(cells); s.printer.Format == formatTable {
		s.widths.measure(cells)
	}
	return err
}

// Err returns the disk error, if any, that forced the sheet to buffer its rows in memory.
func (s *Sheet) Err() error {
	if s.held == nil {
		return nil
	}
	return s.held.Err()
}

// cells returns a row's texts in the order in which their columns were first seen, or were picked.
func (s *Sheet) cells(parts []Part) (cells []string, err error) {
	if s.parts = parts; s.picked != nil {
		for i, name := range s.picked {
			value := pick(parts, name)
			cells, s.found[i] = append(cells, s.printer.cell(value)), s.found[i] || value != nil
		}
		return cells, nil
	}
	cells = make([]string, len(s.columns))
	for n, part := range parts {
		for name, value := range columnsOf(part.Value) {
			i, isKnown := s.indexes[column{n, name}]
			if !isKnown {
				i, cells, s.columns = len(s.columns), append(cells, ""), append(s.columns, column{n, name})
				s.indexes[column{n, name}] = i
			}
			cells[i] = s.printer.cell(value)
		}
	}
	if len(s.columns) > maxColumns {
		return cells, fault.Output.Errorf("the rows have more than %d columns; pick some with --columns", maxColumns)
	}
	return cells, nil
}

func columnsOf(row rawjson.Value) iter.Seq2[string, rawjson.Value] {
	return func(yield func(string, rawjson.Value) bool) {
		for name, value := range row.Members() {
			if !yield(name.Text(), value) {
				return
			}
		}
		for i, element := range slices.Collect(row.Elements()) {
			if !yield(strconv.Itoa(i), element) {
				return
			}
		}
		if row != nil && row.Kind() != rawjson.Object && row.Kind() != rawjson.Array {
			yield("value", row)
		}
	}
}

// pick returns the value of the column that the header would call name. A bare name refers to the lowest-ranked part that has
// that column, and PART.NAME refers to the named part.
func pick(parts []Part, name string) rawjson.Value {
	for _, part := range slices.SortedFunc(slices.Values(parts), func(a, b Part) int { return a.Rank - b.Rank }) {
		if value := follow(part.Value, name); value != nil {
			return value
		}
	}
	for _, part := range parts {
		if rest, found := strings.CutPrefix(name, part.Name+"."); found && part.Name != "" {
			return follow(part.Value, rest)
		}
	}
	return nil
}

// follow returns the value at a dotted path. A member whose own name contains dots also matches.
func follow(row rawjson.Value, path string) (nested rawjson.Value) {
	for name, value := range columnsOf(row) {
		if name == path {
			return value
		}
		if rest, found := strings.CutPrefix(path, name+"."); found && nested == nil {
			nested = follow(value, rest)
		}
	}
	return nested
}

// Finish prints the header and the buffered rows.
func (s *Sheet) Finish() error {
	for i, name := range s.picked {
		if !s.found[i] {
			s.printer.Warn("no row has the column " + strconv.Quote(name) + suggest.Hint(name, s.lastNames()))
		}
	}
	if s.held == nil {
		return nil
	}
	order, header := s.header()
	if len(header) == 0 {
		return nil
	}
	s.arrangeWidths(order, header)
	s.writeHeader(header)
	return s.held.Each(func(cells []string) { s.writeRow(rearranged(cells, order)) })
}

func (s *Sheet) lastNames() (names []string) {
	for _, part := range s.parts {
		names = append(names, part.Value.Names()...)
	}
	return names
}

// header returns the columns in output order, grouped by part. For each column it gives the index in a row's cells, and the name.
func (s *Sheet) header() (order []int, names []string) {
	for i := range max(len(s.columns), len(s.picked)) {
		order = append(order, i)
	}
	if s.picked != nil {
		return order, slices.Clone(s.picked)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(s.columns[a].part, s.columns[b].part) })
	for _, i := range order {
		c := s.columns[i]
		names = append(names, c.name)
		for n, other := range s.parts {
			if _, hasIt := s.indexes[column{n, c.name}]; hasIt && other.Rank < s.parts[c.part].Rank {
				names[len(names)-1] = s.parts[c.part].Name + "." + c.name
			}
		}
	}
	return order, names
}

func rearranged[T any](cells []T, order []int) []T {
	row := make([]T, len(order))
	for to, from := range order {
		if from < len(cells) {
			row[to] = cells[from]
		}
	}
	return row
}
