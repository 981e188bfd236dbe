package schema

import (
	"fmt"
	"strconv"
	"strings"

	"mcpq/internal/base/suggest"
)

// maxMissing keeps an argument that every row of a long array lacks from filling the screen.
const maxMissing = 40

// Missing is the failure of a check that has found nothing wrong but the lack of required arguments.
type Missing []Gap

// A Gap is a required argument that was not given.
type Gap struct {
	within Schema
	at     *place
	// unknown is the keys beside it that the schema does not have.
	unknown []string
}

// Key returns how a command line names the argument.
func (g Gap) Key() string { return g.at.String() }

// Schema returns that of the argument's value.
func (g Gap) Schema() Schema { return g.within.Property(g.at.name) }

func (m Missing) Error() string {
	problem, forms := m.describe()
	switch {
	case forms == nil:
		return problem
	case strings.HasSuffix(problem, "?"):
		return problem + " add " + strings.Join(forms, " ")
	default:
		return problem + "; add " + strings.Join(forms, " ")
	}
}

// describe also returns the words that would give the arguments which no typo explains.
func (m Missing) describe() (problem string, forms []string) {
	var keys, advice []string
	for _, g := range m {
		keys = append(keys, strconv.Quote(g.Key()))
		if typo := suggest.Nearest(g.at.name, g.unknown); typo == "" {
			forms = append(forms, g.Key()+"=<"+g.Schema().Summary()+">")
		} else if len(m) == 1 {
			advice = append(advice, fmt.Sprintf("did you mean it by %q?", typo))
		} else {
			advice = append(advice, fmt.Sprintf("did you mean %q by %q?", g.Key(), typo))
		}
	}
	noun := "argument"
	if len(m) > 1 {
		noun += "s"
	}
	if problem = fmt.Sprintf("missing required %s %s", noun, strings.Join(keys, ", ")); advice != nil {
		problem += "; " + strings.Join(advice, " ")
	}
	return problem, forms
}
