package output

import (
	"strings"
)

// Table prints one row per line. In a pipe the cells are tab-separated. On a terminal they are aligned under a heading, and the
// last column is truncated to fit.
func (p *Printer) Table(heading []string, rows [][]string) error {
	return p.writePayload(func(out *Sink) error {
		if out.terminal && len(rows) > 0 {
			if !p.NoHeader {
				rows = append([][]string{heading}, rows...)
			}
			writeAligned(out, widthOf(p.Out), rows, !p.NoHeader)
			return nil
		}
		oneCell := strings.NewReplacer("\t", `\t`, "\n", `\n`, "\r", `\r`)
		for _, row := range rows {
			for i, cell := range row {
				row[i] = oneCell.Replace(cell)
			}
			out.string(strings.Join(row, "\t") + "\n")
		}
		return nil
	})
}

// Report is like Table, but on a terminal it wraps the last cell instead of truncating it.
func (p *Printer) Report(rows [][]string) error {
	if p.Aligned() && len(rows) > 0 {
		return p.Text(p.Columns(rows))
	}
	return p.Table(nil, rows)
}

// Aligned reports whether Table writes to a terminal, and so aligns its columns.
func (p *Printer) Aligned() bool { return p.Path == "" && IsTerminal(p.Out) }

// Columns returns rows that are indented and lined up, with every cell wrapped to fit the screen.
func (p *Printer) Columns(rows [][]string) string {
	const indent = "  "
	var text strings.Builder
	l := newLayout(rows, p.width()-len(indent))
	for _, row := range rows {
		for _, line := range l.lines(row) {
			text.WriteString(indent + line + "\n")
		}
	}
	return text.String()
}

func writeAligned(out *Sink, screen int, rows [][]string, hasHeading bool) {
	l := newLayout(rows, screen)
	for n, row := range rows {
		last := len(row) - 1
		row[last] = truncate(row[last], l[last])
		l.write(out, row, n == 0 && hasHeading)
	}
}
