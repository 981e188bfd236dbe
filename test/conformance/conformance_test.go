//go:build conformance

// Package conformance runs the official conformance suite against the real binary.
package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpq/test/rig"
)

// How many scenarios each revision requires, and how many more it has for a server's extensions.
var required = map[string]struct{ client, server, extensions int }{"2025-11-25": {18, 30, 3}, "2026-07-28": {32, 37, 13}}

func newRig(t *testing.T) *rig.Rig {
	t.Helper()
	r := rig.Must(rig.New(map[string]string{
		"mcpq": ".", "everything-server": "github.com/modelcontextprotocol/go-sdk/conformance/everything-server",
	}))(t)
	t.Cleanup(r.Close)
	return r
}

// A summary is the verdict on each scenario that ran.
type summary struct{ scored, unscored map[string]bool }

func runSuite(t *testing.T, r *rig.Rig, args ...string) summary {
	t.Helper()
	out, _ := r.Output(t.Context(), append([]string{"conformance"}, args...)...) // the summary says more
	return summaryOf(t, out)
}

func summaryOf(t *testing.T, out string) summary {
	t.Helper()
	_, report, found := strings.Cut(out, "SUMMARY ===")
	if !found {
		t.Fatalf("the suite printed no summary:\n%s", out)
	}
	s := summary{map[string]bool{}, map[string]bool{}}
	for _, m := range regexp.MustCompile(`(?m)^(\S) (\S+): \d+ passed`).FindAllStringSubmatch(report, -1) {
		if strings.Contains(report, " "+m[2]+" (") {
			s.unscored[m[2]] = m[1] == "✓"
		} else {
			s.scored[m[2]] = m[1] == "✓"
		}
	}
	return s
}

func expectPasses(t *testing.T, verdicts map[string]bool, count int) {
	t.Helper()
	for name, passed := range verdicts {
		if !passed {
			t.Errorf("%s failed", name)
		}
	}
	if len(verdicts) != count {
		t.Errorf("%d scenarios ran, want %d", len(verdicts), count)
	}
	t.Logf("%d scenarios", len(verdicts))
}

func adapter() string {
	return "node " + filepath.Join(rig.Root(), "test", "conformance", "adapter.mjs")
}

func TestClient(t *testing.T) {
	r := newRig(t)
	for revision, want := range required {
		t.Run(revision, func(t *testing.T) {
			s := runSuite(t, r, "client", "--command", adapter(), "--timeout", "120000", "--requirements", revision)
			expectPasses(t, s.scored, want.client)
			expectPasses(t, s.unscored, 7) // the six auth extensions, and schema preservation
		})
	}
	for _, scenario := range []string{"auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"} {
		t.Run(scenario, func(t *testing.T) {
			if out, err := r.Output(t.Context(), "conformance", "client", "--command", adapter(), "--scenario", scenario); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func proxy(t *testing.T, r *rig.Rig, server ...string) string {
	t.Helper()
	url, _, err := r.Serve(append([]string{"mcpq", "proxy", "--listen", "127.0.0.1:0"}, server...)...)
	if err != nil {
		t.Fatal(err)
	}
	return url
}

func TestProxy(t *testing.T) {
	r := newRig(t)
	for revision, want := range required {
		t.Run(revision+"/stdio", func(t *testing.T) {
			url := proxy(t, r, "--", "everything-server")
			expectPasses(t, runSuite(t, r, "server", "--url", url, "--requirements", revision).scored, want.server)
		})
		t.Run(revision+"/group", func(t *testing.T) {
			const entries = `{"mcpServers":{"everything":{"command":"everything-server","prefix":""}}}`
			config := filepath.Join(t.TempDir(), "servers.json")
			if err := os.WriteFile(config, []byte(entries), 0o600); err != nil {
				t.Fatal(err)
			}
			url := proxy(t, r, "group:demo,everything", "--config", config)
			expectPasses(t, runSuite(t, r, "server", "--url", url, "--requirements", revision).scored, want.server)
		})
		t.Run(revision+"/chain", func(t *testing.T) {
			stateless := map[string]string{"2025-11-25": "false", "2026-07-28": "true"}[revision]
			address, _, err := r.Listen("everything-server", "-http", "127.0.0.1:{port}", "-stateless="+stateless)
			if err != nil {
				t.Fatal(err)
			}
			url := proxy(t, r, "--", "mcpq", "serve-stdio", "http://"+address)
			expectPasses(t, runSuite(t, r, "server", "--url", url, "--requirements", revision).scored, want.server)
		})
	}
}

func TestManifest(t *testing.T) {
	r := newRig(t)
	url := proxy(t, r, "script:"+filepath.Join(rig.Root(), "test", "conformance", "manifest.json"))
	for revision, want := range required {
		s := runSuite(t, r, "server", "--url", url, "--requirements", revision)
		expectPasses(t, s.scored, want.server)
		expectPasses(t, s.unscored, want.extensions)
	}
}

// TestSkills counts the checks too, since a scenario passes where it finds nothing to check.
func TestSkills(t *testing.T) {
	r := newRig(t)
	manifest := "script:" + filepath.Join(rig.Root(), "test", "conformance", "manifest.json")
	rig.Must(r.Output(t.Context(), "mcpq", "config", "add", "own", manifest))(t)
	expect := func(checks int, args ...string) {
		t.Helper()
		out, err := r.Output(t.Context(), append([]string{"sh", "-c", `conformance "$@" 2>&1`, "sh"}, args...)...)
		if want := fmt.Sprintf("Passed: %d/%[1]d, 0 failed, 0 warnings", checks); err != nil || !strings.Contains(out, want) {
			t.Errorf("%v: %v, want %s\n%s", args, err, want, out)
		}
	}
	for _, url := range []string{proxy(t, r, manifest), proxy(t, r, "group:demo,own")} {
		for scenario, checks := range map[string]int{"directory": 7, "enumeration": 32, "manifest": 6} {
			expect(checks, "server", "--url", url, "--scenario", "sep-2640-skills-"+scenario)
		}
	}
	for _, scenario := range []string{"no-prefetch", "verify-digest", "verify-size", "verify-frontmatter"} {
		expect(1, "client", "--command", adapter(), "--scenario", "sep-2640-client-"+scenario)
	}
}

// TestResumableStreams looks at the checks, since the scenario also passes where the answer is no stream.
func TestResumableStreams(t *testing.T) {
	r := newRig(t)
	url := proxy(t, r, "script:"+filepath.Join(rig.Root(), "test", "conformance", "manifest.json"))
	out, err := r.Output(t.Context(), "conformance", "server", "--url", url, "--scenario", "server-sse-polling")
	if err != nil || !regexp.MustCompile(`(?s)server-sse-priming-event.*server-sse-retry-field.*0 failed, 0 warnings`).MatchString(out) {
		t.Errorf("%v\n%s", err, out)
	}
}
