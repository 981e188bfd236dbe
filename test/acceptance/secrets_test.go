//go:build unix

package acceptance

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcpq/test/rig"
)

func TestAnExpiredKeyIsFetchedOnceForAllThatWait(t *testing.T) {
	const calls = 50
	s := newSandbox(t)
	s.write("key", "SECRET-first")
	s.write("helper.sh", `echo run >>runs; echo "Authorization: Bearer $(cat key)"`)
	h := s.stdioHost(append(s.server("http", "raw", "key="+s.path("key")), "--header-command", "sh helper.sh")...)
	h.say(initialize, initialized, toolCall(1000, "pid", ""))
	h.await(`"id":1000`)
	s.write("key", "SECRET-second")
	for id := 1; id <= calls; id++ {
		h.say(toolCall(id, "count", ""))
	}
	counts := map[string]bool{}
	for range calls {
		counts[regexp.MustCompile(`"text":"\d+"`).FindString(h.await(`"id":`))] = true
	}
	h.say(toolCall(2000, "count", ""))
	s.expect(h.await(`"id":2000`), fmt.Sprintf(`"text":"%d"`, calls+1))
	s.expect(fmt.Sprint(len(counts), " ", s.run("cat", "runs")), fmt.Sprintf("^%d run\nrun\n$", calls))
}

func TestASecretIsTypedUnseen(t *testing.T) {
	s := newSandbox(t)
	for keys, want := range map[string]string{"SECRET-typo\x7f\x7f\x7f\x7fkey\r": "SECRET-key", "\x1b[200~SECRET\rtwo\r\x1b[201~\r": "SECRET\ntwo"} {
		term := s.terminal("mcpq", "secret", "set", "typed")
		term.await("Value of typed: ")
		term.press(keys)
		term.await("stored typed")
		if strings.Contains(term.screen(), "SECRET") {
			t.Errorf("it was shown: %q", term.screen())
		}
		s.expect(s.run("mcpq", "call", "env", "--no-check", "--env", "A=<${secret:typed}>", "--", "peer", "raw"), "A=<"+want+">")
	}
}

func TestASecretsCommandMayAskAtTheTerminal(t *testing.T) {
	s := newSandbox(t)
	s.run("mcpq", "secret", "set", "asked", "--command", `printf 'Passphrase: ' >&2; read -r line </dev/tty; echo "opened-by-$line"`)
	s.run("mcpq", "config", "add", "s", "--env", "A=${secret:asked}", "--", "peer", "raw")
	s.Cleanup(func() { s.run("mcpq", "session", "stop", "--all") })
	for _, script := range []string{
		"mcpq call s env --no-check", "mcpq call s env --no-check --keep 1m", "mcpq session start g group:s && mcpq call @g s__env --no-check",
	} {
		term := s.terminal("sh", "-c", script)
		term.await("Passphrase: ")
		term.press("sesame\n")
		term.await("A=opened-by-sesame")
	}
}

// plantedSecrets makes a secret of some shape for each source, and remembers the parts that must never be seen.
type plantedSecrets struct {
	random *rand.Rand
	parts  []string
}

func (p *plantedSecrets) plant(shapes ...string) string {
	const letters = "BCDFGHJKLMNPQRSTVWXZ"
	shape := shapes[p.random.IntN(len(shapes))]
	return regexp.MustCompile(`x+`).ReplaceAllStringFunc(shape, func(run string) string {
		part := []byte(run)
		for i := range part {
			part[i] = letters[p.random.IntN(len(letters))]
		}
		part[len(part)-1] = '0' + byte(p.random.IntN(10))
		p.parts = append(p.parts, string(part))
		return string(part)
	})
}

func (p *plantedSecrets) plain() string {
	return p.plant("xxxxx", "xxxxxxxxxxxx", "sk-xxxxxxxxxxxxxxxxxxxxxxxx")
}
func (p *plantedSecrets) long() string { return p.plant("xxxxxxxxxxxx", "sk-xxxxxxxxxxxxxxxxxxxxxxxx") }
func (p *plantedSecrets) odd() string {
	return p.plant("xxxxx", `xxxxxxxx"&/ xxxxxxxx`, "-----BEGIN KEY-----\nxxxxxxxxxxxxxxxx\nxxxxx\n-----END KEY-----")
}

// TestPlantedSecretsReachNoOutput has servers that repeat all that they were given, as they fail.
func TestPlantedSecretsReachNoOutput(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, p := newSandbox(t), &plantedSecrets{random: rand.New(rand.NewPCG(seed, 1))}
			env := s.plantEverywhere(p)
			s.write("all.sh", `exec >out/stdout 2>out/stderr </dev/null
				for server in stdio dying web; do for route in "" "--keep 1m"; do
					mcpq call $server blurt --no-check $route -v --trace out/trace --record out/recording
					mcpq call $server blurt --no-check $route --json
				done; done
				mcpq session start g group:stdio,dying,web
				for member in stdio dying web; do mcpq call @g ${member}__blurt --no-check --trace out/trace; done
				echo {} | mcpq batch stdio blurt --no-check --journal out/journal --junit out/junit
				mcpq call manifest fail -v; mcpq status; mcpq status --json; mcpq list; mcpq secret list; mcpq session list; mcpq session logs g
				mcpq serve-stdio demo --header Authorization: Bearer "$INHERITED_TOKEN"; mcpq list demo tools --api-key="$INHERITED_TOKEN"
				mcpq session stop --all`)
			s.run(slices.Concat([]string{"env"}, env, []string{"sh", "all.sh"})...)
			outputs := s.run("sh", "-c", "find out home -type f ! -path '*/secrets/*' -exec cat {} +")
			s.expect(outputs, `(?s)FROM_STORE=\[redacted\].*`)
			s.expect(outputs, `bad key: /\[redacted\]\?api_key=\[redacted\] `)
			for _, part := range p.parts {
				if i := strings.Index(outputs, part); i >= 0 {
					t.Errorf("a secret got out: %q", outputs[max(0, i-200):i+len(part)])
				}
			}
		})
	}
}

// plantEverywhere returns the variables with which to run mcpq.
func (s sandbox) plantEverywhere(p *plantedSecrets) []string {
	s.run("mkdir", "out")
	for name, value := range map[string]string{"stored": p.odd(), "printed": p.odd(), "file": p.plain(), "header": p.plain(), "line": p.plain(), "path": p.plain()} {
		s.write(name+".txt", value)
	}
	s.run("sh", "-c", `mcpq secret set stored <stored.txt; mcpq secret set header <header.txt; mcpq secret set path <path.txt; mcpq secret set printed --command 'cat printed.txt'`)
	s.write("vars.env", "DOTENV_SECRET="+p.plain())
	s.write("tools.json", `{"tools": {"fail": {"command": ["sh", "-c", "env; env >&2; exit 1"]}}}`)
	env := map[string]string{
		"FROM_STORE": "${secret:stored}", "FROM_COMMAND": "${secret:printed}", "FROM_FILE": "${file:file.txt}", "NAMED": "${MY_TOKEN}",
		"API_KEY": "${PLAINLY_NAMED}", "LITERAL_PASSWORD": p.odd(), "DATABASE": "postgres://u:" + p.plain() + "@db/x",
	}
	args := []string{"--api-key", p.plain(), "--password=" + p.plain(), "redis://:" + p.plain() + "@cache"}
	type entry map[string]any
	s.write("servers.json", string(rig.Must(json.Marshal(entry{"mcpServers": entry{
		"stdio":    entry{"command": "peer", "args": append([]string{"raw"}, args...), "env": env, "envFile": s.path("vars.env")},
		"dying":    entry{"command": "sh", "args": append([]string{"-c", `echo "$FROM_STORE$FROM_COMMAND $@" >&2; env >&2; exit 1`, "sh"}, args...), "env": env},
		"manifest": entry{"server": "script:tools.json", "env": env},
		"web": entry{
			"url": s.server("http", "raw", "key=absent")[0] + "/${secret:path}?api_key=" + p.plain(), "headerCommand": `echo "X-Printed: $(cat line.txt)-and-more"`,
			"headers": map[string]string{"Authorization": "Bearer ${secret:header}", "X-Odd": "${OPAQUE}", "Cookie": "id=" + p.plain()},
		},
	}}))(s)))
	return []string{"MCPQ_CONFIG=servers.json", "MY_TOKEN=" + p.odd(), "PLAINLY_NAMED=" + p.odd(), "OPAQUE=" + p.long(), "INHERITED_TOKEN=" + p.long()}
}
