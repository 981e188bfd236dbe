package output

import (
	"strings"

	"github.com/mattn/go-runewidth"
)

func truncate(text string, width int) string { return runewidth.Truncate(text, max(width, 1), "…") }

// Fit returns text as one line, with control characters escaped, truncated to width columns.
func Fit(text string, width int) string { return truncate(Escape(OneLine(text)), width) }

// wrap breaks a line at spaces, and within a word only if that is wider than a line by itself.
func wrap(text string, width int) (lines []string) {
	var line strings.Builder
	used := 0
	for word := range strings.FieldsSeq(text) {
		size := runewidth.StringWidth(word)
		if used > 0 && used+1+size > width {
			lines, used = append(lines, line.String()), 0
			line.Reset()
		}
		if size > width {
			pieces := strings.Split(runewidth.Wrap(word, max(width, 2)), "\n")
			lines, word = append(lines, pieces[:len(pieces)-1]...), pieces[len(pieces)-1]
			size = runewidth.StringWidth(word)
		}
		if used > 0 {
			word, size = " "+word, size+1
		}
		line.WriteString(word)
		used += size
	}
	return append(lines, line.String())
}

// Paragraphs wraps each line of a text to the screen, and keeps its indent.
func (p *Printer) Paragraphs(text string) string {
	var out strings.Builder
	screen := p.width() - 1
	for line := range strings.Lines(Escape(strings.ReplaceAll(text, "\t", "    "))) {
		if line = strings.TrimRight(line, " \r\n"); runewidth.StringWidth(line) <= screen {
			out.WriteString(line + "\n")
			continue
		}
		indent := strings.Repeat(" ", min(len(line)-len(strings.TrimLeft(line, " ")), screen/2))
		for _, piece := range wrap(line, screen-len(indent)) {
			out.WriteString(indent + piece + "\n")
		}
	}
	return out.String()
}

func (p *Printer) width() int {
	if p.Width > 0 {
		return p.Width
	}
	return widthOf(p.Out)
}
