package output

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	columnGap = 2
	// narrowest is the least width that a column is shrunk to. If the table still does not fit, it overflows the screen.
	narrowest = 12
)

// A layout is the width of each column.
type layout []int

// newLayout returns column widths that fit the screen. It also rewrites each cell in place as one line with control characters escaped.
func newLayout(rows [][]string, screen int) layout {
	var l layout
	for _, row := range rows {
		l.measure(row)
	}
	return l.fitted(screen)
}

func (l *layout) measure(row []string) {
	for i := range row {
		if i == len(*l) {
			*l = append(*l, 0)
		}
		row[i] = Escape(OneLine(row[i]))
		(*l)[i] = max((*l)[i], runewidth.StringWidth(row[i]))
	}
}

// fitted shrinks the layout to the screen. Narrow columns keep their width, and the wide ones share the remaining space.
func (l layout) fitted(screen int) layout {
	room := screen - 1 - columnGap*(len(l)-1)
	for i, width := range slices.Sorted(slices.Values(l)) {
		share := max(room/(len(l)-i), narrowest)
		if width > share {
			for j := range l {
				l[j] = min(l[j], share)
			}
			break
		}
		room -= width
	}
	return l
}

// lines wraps each cell within its column.
func (l layout) lines(row []string) (lines []string) {
	cells, height := make([][]string, len(row)), 1
	for i, cell := range row {
		cells[i] = wrap(cell, l[i])
		height = max(height, len(cells[i]))
	}
	for n := range height {
		var line strings.Builder
		for i, pieces := range cells {
			piece := ""
			if n < len(pieces) {
				piece = pieces[n]
			}
			line.WriteString(runewidth.FillRight(piece, l[i]+columnGap))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

func (l layout) write(out *Sink, row []string, isHeading bool) {
	for _, line := range l.lines(row) {
		if isHeading && out.color {
			line = bold + line + reset
		}
		_, _ = out.WriteString(line + "\n") // Flush reports any failure.
	}
}
