package check

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheManualHasEveryRule(t *testing.T) {
	var table strings.Builder
	table.WriteString("| Rule | Severity | Who breaks | How to mend it | `--repair` |\n|---|---|---|---|---|\n")
	for _, r := range Rules() {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s | %s |\n", r.Name, r.Severity, strings.Join(r.Hosts, ", "), r.Advice, map[bool]string{true: "yes"}[r.repair != nil])
	}
	page, err := os.ReadFile("../../docs/reference/testing.md")
	if err != nil || !strings.Contains(string(page), table.String()+"\n") {
		t.Errorf("docs/reference/testing.md (%v) must have this table:\n%s", err, &table)
	}
}
