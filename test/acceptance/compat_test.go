//go:build unix && compat

package acceptance

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestWhatTheReleaseStores needs the released binary on PATH, as mcpq-released. "make compat" puts it there.
func TestWhatTheReleaseStores(t *testing.T) {
	runScripts(t, "compat", func(*testscript.Env) error { return nil })
}
