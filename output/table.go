package output

import (
	"strings"
	"unicode/utf8"
)

// Table prints a row a line: tab-separated in a pipe, and aligned under a
// heading on a terminal, where the last column is cut to fit.
func (p *Printer) Table(heading []string, rows [][]string) error {
	return p.to(func(out *Sink) error {
		if out.terminal && len(rows) > 0 {
			writeAligned(out, widthOf(p.Out), append([][]string{heading}, rows...))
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

// Aligned reports whether Table is writing for a person.
func (p *Printer) Aligned() bool { return p.Path == "" && IsTerminal(p.Out) }

func writeAligned(out *Sink, screen int, rows [][]string) {
	const gap, minLast = 2, 20
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range row {
			if row[i] = escape(OneLine(row[i])); i < last {
				widths[i] = min(max(widths[i], utf8.RuneCountInString(row[i])), screen/2)
			}
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, width := range widths {
			line.WriteString(row[i] + strings.Repeat(" ", gap+max(width-utf8.RuneCountInString(row[i]), 0)))
		}
		line.WriteString(truncate(row[last], max(screen-utf8.RuneCountInString(line.String())-1, minLast)))
		text := strings.TrimRight(line.String(), " ")
		if n == 0 && out.color {
			text = bold + text + reset
		}
		_, _ = out.WriteString(text + "\n") // Flush reports any failure.
	}
}
