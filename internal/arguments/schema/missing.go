package schema

import (
	"fmt"
	"strconv"
	"strings"

	"mcpq/internal/base/suggest"
)

// maxMissing limits the output when, for example, every element of a long array lacks the same argument.
const maxMissing = 40

// Missing is the error that Check returns when the only problem is that required arguments are missing.
type Missing []Gap

// A Gap is a required argument that was not given.
type Gap struct {
	within Schema
	at     *place
	// unknown lists the keys in the same object that the schema does not declare. One of them may be a typo for this argument.
	unknown []string
}

// Key returns the argument's command-line key, such as a.b[0].
func (g Gap) Key() string { return g.at.String() }

// Schema returns the schema of the missing argument.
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

// describe returns the error message, and a template such as key=<type> for each missing argument that does not look like a typo.
func (m Missing) describe() (problem string, forms []string) {
	var keys, advice []string
	for _, g := range m {
		keys = append(keys, strconv.Quote(g.Key()))
		if typo := suggest.Nearest(g.at.name, g.unknown); typo == "" {
			forms = append(forms, g.Key()+"=<"+g.Schema().Summary()+">")
		} else if len(m) == 1 {
			advice = append(advice, fmt.Sprintf("is %q a typo for it?", typo))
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
