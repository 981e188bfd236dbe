package output

// This file gathers rows whose columns are known only when the last one has come.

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

// maxColumns is as many as a spreadsheet has.
const maxColumns = 16384

// A Part is a run of a row's columns: an object's members, an array's elements by index, or one "value".
type Part struct {
	// Name goes in front of a column's name if a part with a lower Rank has that too.
	Name  string
	Rank  int
	Value rawjson.Value
}

type column struct {
	part int
	name string
}

// A Sheet prints rows under a header that has every column of any of them. Unless the columns
// were picked, it holds the rows back in a file until Finish. One goroutine uses it.
type Sheet struct {
	printer *Printer
	picked  []string
	out     *Sink
	// parts is what the latest row had, for their names and ranks.
	parts   []Part
	columns []column
	indexes map[column]int
	// found says which of the picked columns some row has had.
	found []bool

	held   *spool.Rows
	widths layout
	// csv writes to line.
	csv  *csv.Writer
	line bytes.Buffer
}

// NewSheet returns a Sheet, which the caller must Discard. Parts name the columns that it has even with no rows.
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

// Discard drops the rows that are held back.
func (s *Sheet) Discard() {
	if s.held != nil {
		s.held.Discard()
	}
}

// Add takes a row, which has the same parts as every other. It fails once there are too many columns, but has that row too.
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

// Err reports that the rows are now held back in memory, since the disk has failed.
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

// pick takes a name as the header would have it: bare from the part of the lowest rank that has it, or after a part's name.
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

// follow splits a path at its dots, except within a member's own name.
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

// Finish prints what was held back.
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

// header returns the columns part by part: where each is among a row's cells, and its name.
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
