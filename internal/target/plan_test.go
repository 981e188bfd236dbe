package target

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mcpq/internal/store/cache"
	"mcpq/internal/store/config"
	"mcpq/internal/store/vault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

// planFor returns the planner of a word in a config file with these entries, and a function that saves others.
func planFor(t *testing.T, word, entries string) (_ *Planner, save func(string), warnings *[]string) {
	t.Helper()
	t.Setenv("MCPQ_HOME", t.TempDir())
	path, warnings := filepath.Join(t.TempDir(), "servers.json"), new([]string)
	save = func(entries string) {
		if err := os.WriteFile(path, []byte(`{"mcpServers":{`+entries+`}}`), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	save(entries)
	warn, secrets := func(line string) { *warnings = append(*warnings, line) }, vault.New(new(secret.Set), nil)
	plan := rig.Must(Resolver{ConfigFile: path, Vault: secrets, Warn: warn}.Resolve(Ref{Word: word}))(t)
	return rig.Must(NewPlanner(plan, secrets, warn, nil))(t), save, warnings
}

func TestMembersAreKeptForTheLongestTimeAskedFor(t *testing.T) {
	planner, _, _ := planFor(t, "outer", `"a":{"command":"a"},"b":{"command":"b","keep":"1h"},"g":{"server":"group:a,b"},"outer":{"server":"group:g","keep":"5m"}`)
	var got []string
	for _, leaf := range planner.Current().Leaves() {
		got = append(got, fmt.Sprint(leaf.Word, " ", leaf.Keep, " ", leaf.IsKept()))
	}
	if !slices.Equal(got, []string{"a 5m0s true", "b 1h0m0s true"}) || planner.Current().IsKept() {
		t.Error(got)
	}
}

func TestALoneServerFollowsItsRulesAndSurvivesASlip(t *testing.T) {
	planner, save, warnings := planFor(t, "a", `"a":{"command":"old"}`)
	for _, entry := range []string{`"a":{"command":"newer","denyTools":["x"]}`, `"a":{"command":"old","denyTool":[]}`} {
		save(entry)
		planner.Refresh()
		if p := planner.Current(); len(p.Rules) != 1 || p.Command[0] != "old" {
			t.Fatalf("after %s, the plan is %s", entry, rawjson.Of(p))
		}
	}
	puppet.Match(t, strings.Join(*warnings, "\n"), `(?s)stopped and started again.*denyTool.*keeps its previous settings`)
}

func TestASessionsClientsGetRulesButNoCredentials(t *testing.T) {
	planner, _, _ := planFor(t, "group:a,b", `"a":{"command":"program","env":{"KEY":"hush"},"denyTools":["drop"]},"b":{"url":"https://b.test/?key=hush","headers":{"A":"hush"}}`)
	shown := string(rawjson.Of(planner.Current().ForClients(func(path []string, _ *Plan) *Held { return &Held{Key: path[0]} })))
	if strings.Contains(shown, "hush") || strings.Contains(shown, "program") || !strings.Contains(shown, `"denyTools":["drop"]`) {
		t.Error(shown)
	}
}

func TestAFingerprintHasWhatTheServerIsGiven(t *testing.T) {
	here := newLeaf("a", config.Connection{Command: []string{"a"}})
	anchored := newLeaf("a", config.Connection{Command: []string{"a"}, Dir: t.TempDir()})
	web := newLeaf("a", config.Connection{URL: "https://a.test"})
	before := []Fingerprint{here.Fingerprint(), anchored.Fingerprint(), web.Fingerprint()}
	t.Chdir(t.TempDir())
	for _, name := range []string{"MAKEFLAGS", "MAKELEVEL", "TMUX_PANE", "OLDPWD", "STAGE"} {
		t.Setenv(name, "another")
	}
	for i, want := range []string{"the folder, the variable STAGE", "the variable STAGE", ""} {
		if got := strings.Join([]*Leaf{&here, &anchored, &web}[i].Fingerprint().Differences(before[i]), ", "); got != want {
			t.Errorf("leaf %d differs in %q, want %q", i, got, want)
		}
	}
}

func TestAnEmptyListIsNotTrustedForLong(t *testing.T) {
	about := rawjson.Value(`{"capabilities":{"tools":{},"prompts":{}}}`)
	empty, full := cache.Entry{About: about}, cache.Entry{About: about, Items: []rawjson.Value{rawjson.NewObject()}}
	got := []time.Duration{lifetimeOf(mcp.Tools(), empty), lifetimeOf(mcp.Prompts(), empty), lifetimeOf(mcp.Resources(), empty), lifetimeOf(mcp.Tools(), full)}
	if got[0] > 0 || !slices.Equal(got[1:], []time.Duration{emptyListAge, storedListAge, storedListAge}) {
		t.Error(got)
	}
}
