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
	var keys, forms, advice []string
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
	if forms != nil {
		advice = append(advice, "add "+strings.Join(forms, " "))
	}
	noun := "argument"
	if len(m) > 1 {
		noun += "s"
	}
	return fmt.Sprintf("missing required %s %s; %s", noun, strings.Join(keys, ", "), strings.Join(advice, " "))
}
