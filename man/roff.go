package man

import (
	"fmt"
	"strings"
)

// roff builds a page in man(7).
type roff struct {
	strings.Builder
	// atStart is set right after a heading, where a paragraph needs no break.
	atStart bool
}

func newRoff(name string, section int, summary, version string) *roff {
	r := new(roff)
	r.raw(fmt.Sprintf(`.TH %s %d %s "mcpq %s" "mcpq manual"`, escape(strings.ToUpper(name)), section, revised, version))
	r.section("NAME")
	r.raw(escape(name) + ` \- ` + escape(summary))
	return r
}

func (r *roff) raw(lines ...string) {
	r.WriteString(strings.Join(lines, "\n") + "\n")
	r.atStart = false
}

func (r *roff) section(heading string) {
	r.raw(".SH " + heading)
	r.atStart = true
}

func (r *roff) paragraph() {
	if !r.atStart {
		r.raw(".PP")
	}
}

func (r *roff) prose(text string) {
	for block := range strings.SplitSeq(text, "\n\n") {
		if r.paragraph(); strings.HasPrefix(block, " ") {
			r.literal(strings.Split(block, "\n"))
		} else {
			r.filled(block)
		}
	}
}

// filled writes wrapped text. It keeps the source lines short, as mandoc's linter requires.
func (r *roff) filled(text string) {
	const margin = "                " // It leaves room for escapes.
	for line := range strings.Lines(fill(text, margin)) {
		r.raw(escape(strings.TrimSpace(line)))
	}
}

func (r *roff) literal(lines []string) {
	r.raw(".nf")
	for _, line := range lines {
		r.raw(escape(line))
	}
	r.raw(".fi")
}

func (r *roff) terms(terms [][2]string) {
	for _, term := range terms {
		r.raw(".TP", `\fB`+escape(term[0])+`\fR`)
		r.filled(term[1])
	}
}

func escape(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "~", `\(ti`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
