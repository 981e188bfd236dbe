//go:build unix

package acceptance

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"client", "bridge", "login", "config", "secrets", "scripting", "manifest", "group", "extensions", "field", "testing", "team"} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			runScripts(t, dir, func(*testscript.Env) error { return nil })
		})
	}
}
