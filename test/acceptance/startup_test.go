//go:build unix

package acceptance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"mcpq/test/rig"
)

// TestNoDependencySlowsTheStart forbids packages that are known to cost every command some time, by their size or their initialisers.
func TestNoDependencySlowsTheStart(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "-tags", "urfave_cli_no_docs", ".")
	list.Dir = rig.Root()
	linked := strings.Fields(string(rig.Must(list.Output())(t)))
	if !slices.Contains(linked, "github.com/itchyny/gojq") {
		t.Fatalf("this is not mcpq's list: %v", linked)
	}
	for prefix, reason := range map[string]string{
		"github.com/modelcontextprotocol/go-sdk": "brings a second JSON library",
		"github.com/segmentio":                   "detects the processor's features at each start",
		"github.com/russross/blackfriday":        "compiles regular expressions at each start",
		"html/template":                          "makes the linker keep every exported method",
		"encoding/gob":                           "registers its types at each start",
		"net/http/pprof":                         "registers handlers, and brings html/template",
	} {
		for _, name := range linked {
			if strings.HasPrefix(name, prefix) {
				t.Errorf("mcpq links %s, which %s", name, reason)
			}
		}
	}
}
