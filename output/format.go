package output

// This file writes rows as a table, as CSV or as TSV.

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/base/cell"
	"mcpq/internal/wire/rawjson"
)

const (
	formatTable = "table"
	formatCSV   = "csv"
	formatTSV   = "tsv"
)

// Formats returns the values of Printer.Format.
func Formats() []string { return []string{formatTable, formatCSV, formatTSV} }

func (p *Printer) tabulate(ctx context.Context, out *Sink, value rawjson.Value) error {
	if p.series != nil {
		return p.series.sheet.AddOutputs(ctx, value)
	}
	sheet, err := p.NewSheet(out)
	if err != nil {
		return err
	}
	defer sheet.Discard()
	if err := sheet.AddOutputs(ctx, value); err != nil {
		return err
	}
	return sheet.Finish()
}

// AddOutputs adds a row for each output of the filter, or for the value itself if there is no filter. A single array becomes
// one row per element, unless the filter iterates (as .items[] does), in which case the array is one item and so one row.
func (s *Sheet) AddOutputs(ctx context.Context, value rawjson.Value) error {
	p, rows := s.printer, []rawjson.Value{value}
	if p.Filter != nil {
		rows = nil
		err := p.Filter.run(ctx, value, true, func(row rawjson.Value) error {
			rows = append(rows, row)
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(rows) > 0 {
		p.lastWasTrue = rows[len(rows)-1].Present() && string(rows[len(rows)-1]) != "false"
	}
	if len(rows) == 1 && rows[0].Kind() == rawjson.Array && (p.Filter == nil || !p.Filter.iterates) {
		rows = slices.Collect(rows[0].Elements())
	}
	p.items += len(rows)
	for _, row := range rows {
		if err := s.Add(Part{Value: row}); err != nil {
			return err
		}
	}
	return nil
}

// cell returns the text of a cell. Numbers keep their exact digits, and objects and arrays become JSON.
func (p *Printer) cell(value rawjson.Value) string {
	switch value.Kind() {
	case rawjson.Absent, rawjson.Null:
		return ""
	case rawjson.String:
		return p.escapeFormula(value.Text())
	case rawjson.Object, rawjson.Array:
		return string(value.Compact())
	default:
		return string(value)
	}
}

// escapeFormula escapes text that a spreadsheet would evaluate as a formula.
func (p *Printer) escapeFormula(text string) string {
	if p.RawCells || p.Format == formatTable {
		return text
	}
	return cell.Escape(text)
}

func (s *Sheet) arrangeWidths(order []int, header []string) {
	if s.printer.Format == formatTable {
		s.widths = rearranged(s.widths, order)
		if s.widths.measure(header); s.out.terminal {
			s.widths = s.widths.fitted(widthOf(s.printer.Out))
		}
	}
}

func (s *Sheet) writeHeader(names []string) {
	if s.printer.NoHeader {
		return
	}
	if s.printer.Format == formatTable {
		s.widths.write(s.out, names, true)
		return
	}
	for i, name := range names {
		names[i] = s.printer.escapeFormula(name)
	}
	s.writeRow(names)
}

// writeRow writes one row. Write errors are reported later, by Flush.
func (s *Sheet) writeRow(cells []string) {
	switch {
	case s.printer.Format == formatTable:
		s.widths.write(s.out, cells, false)
	case s.printer.Format == formatTSV:
		for i, cell := range cells {
			if strings.ContainsAny(cell, "\\\t\n\r") { // These are the escapes of jq's @tsv.
				cells[i] = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`).Replace(cell)
			}
		}
		s.out.string(strings.Join(cells, "\t") + "\n")
	case len(cells) == 1 && cells[0] == "": // A CSV reader would skip an empty line.
		s.out.string("\"\"\n")
	default:
		s.line.Reset()
		_ = s.csv.Write(cells) // It writes to memory.
		s.csv.Flush()
		s.out.string(s.line.String())
	}
}
