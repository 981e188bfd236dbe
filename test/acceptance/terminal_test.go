//go:build unix

package acceptance

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"mcpq/test/rig"
)

// needs skips a test whose program is missing, unless MCPQ_TEST_ALL is set.
func (s sandbox) needs(program string) {
	s.Helper()
	if _, err := exec.LookPath(program); err != nil && os.Getenv("MCPQ_TEST_ALL") != "" {
		s.Fatal(err)
	} else if err != nil {
		s.Skip(err)
	}
}

// A terminal is a command on a pseudo-terminal, and all that it has shown.
type terminal struct {
	sandbox
	cmd      *exec.Cmd
	keyboard *os.File

	mu    sync.Mutex
	shown []byte
}

func (s sandbox) terminal(argv ...string) *terminal {
	t := &terminal{sandbox: s, cmd: s.command(argv...)}
	t.cmd.Env = append(t.cmd.Env, "TERM=xterm", "NO_COLOR=")
	t.keyboard = rig.Must(pty.StartWithSize(t.cmd, &pty.Winsize{Rows: 50, Cols: 120}))(s)
	s.Cleanup(func() {
		_ = t.cmd.Process.Kill()
		_ = t.cmd.Wait()
		_ = t.keyboard.Close()
	})
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := t.keyboard.Read(buffer)
			t.mu.Lock()
			t.shown = append(t.shown, buffer[:n]...)
			t.mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return t
}

func (t *terminal) screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.shown)
}

func (t *terminal) await(pattern string) {
	t.Helper()
	if !rig.Eventually(func() bool { return regexp.MustCompile(pattern).MatchString(t.screen()) }) {
		t.Fatalf("never shown: %s\n%q", pattern, t.screen())
	}
}

func (t *terminal) press(keys string) { rig.Must(t.keyboard.WriteString(keys))(t) }

func TestTerminalOutput(t *testing.T) {
	s := newSandbox(t)
	s.terminal("mcpq", "list", "demo").await(`(?s)TOOL +DESCRIPTION.*\nimage\(color\?: string, size\?: integer\) +Draw`)
	s.terminal("mcpq", "call", "demo", "count", "to=2", "delay=0").await(`(?s)\[#+\.+\] +50% step 1.*\r\x1b\[Kcounted to 2`)
	s.terminal("mcpq", "call", "demo", "echo", "message=\x1b]0;title\a\u009b").await(`^\\x1b\]0;title\\x07\\u009b\r\n$`)
	s.terminal("mcpq", "call", "demo", "fail", "message=\x1b[2J").await(`^mcpq: \\x1b\[2J\r\n$`)
	s.terminal("mcpq", "call", "demo", "image").await(`^mcpq: left out image \(image/png\)`)
	s.terminal("mcpq", "call", "demo", "add", "a=1", "b=2", "-q", "data").await(`\{\r\n  \x1b\[1;34m"sum"`)
	s.terminal("env", "NO_COLOR=1", "mcpq", "call", "demo", "add", "a=1", "b=2", "-q", "data").await(`^\{\r\n  "sum": 3\r\n\}`)
}

func TestATableLinesUp(t *testing.T) {
	s := newSandbox(t)
	long := `{"properties":{"` + strings.Repeat("a", 40) + `":{},"` + strings.Repeat("b", 40) + `":{}}}`
	s.write("tools.json", `[{"name":"天気","description":"first"},{"name":"long","description":"second`+strings.Repeat(" 字", 50)+`","inputSchema":`+long+`}]`)
	s.terminal("mcpq", "list", "--", "peer", "raw", "tools=tools.json").
		await(`\n天気\(\) {54}first\r\nlong\(a{40}\?: any, {8}second( 字){17}…\r\nb{40}\?: any\)\r\n`)
}

func TestAFormIsAskedOnATerminal(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		t.Run(era, func(t *testing.T) {
			term := newSandbox(t).terminal("mcpq", "call", "ask", "--", "peer", "sdk", era)
			term.await(`(?s)Who are you\?.*name <string> \(required\): `)
			term.press("007\n")
			term.await(`age <integer> \(default 30\): `)
			term.press("old\n")
			term.await("is not valid")
			term.press("\n")
			term.await(`"content":\{"age":30,"name":"007"\}`)
		})
	}
}

func TestAddAsksForInputsAndConsent(t *testing.T) {
	s := newSandbox(t)
	s.write("snippet", `{"inputs": [{"id": "key", "description": "Your key", "password": true}], "command": "peer", "args": ["raw"], "env": {"K": "${input:key}"}}`)
	term := s.terminal("sh", "-c", "mcpq config add p --from - <snippet && mcpq call p env --no-check | grep -c K=typed-secret")
	term.await(`(?s)Your key.*key: `)
	term.press("typed-secret\r")
	term.await(`(?s)--sandbox.*peer raw.*K=\$\{secret:p.key\}.*Add it\? `)
	term.press("y\n")
	term.await(`(?ms)added p.*^1\r?$`)
	if strings.Contains(term.screen(), "typed-secret") {
		t.Error("the secret was shown")
	}
}

const awkwardTools = `[
	{"name": "space bar", "description": "$(touch owned)", "inputSchema": {"properties": {"color": {"enum": ["dark red", "green"]}}}},
	{"name": "quote'and\"quote"}, {"name": "colon:name"}, {"name": "run$(touch owned)` + "`touch owned`" + `"}, {"name": "bang!*;"},
	{"name": "line\nbreak"}]`

// TestTabCompletion presses Tab and Enter in real shells, and sees what mcpq is then given.
func TestTabCompletion(t *testing.T) {
	t.Parallel()
	shells := map[string][]string{
		"bash": {"bash", "--norc", "--noprofile", "-i", "source <(mcpq completion bash)"},
		"zsh":  {"zsh", "-f", "-i", "autoload -U compinit; compinit -u -D; source <(mcpq completion zsh)"},
		"fish": {"fish", "--no-config", "-i", "mcpq completion fish | source"},
	}
	const dry = "mcpq --dry-run -o peer.log "
	cases := [][2]string{
		{dry + "cal\tod\tspa\tcol\td\t", `{"name":"space bar","arguments":{"color":"dark red"}}`},
		{dry + "call odd quo\t", `"name":"quote'and\"quote"`},
		{dry + "call odd 'quo\t", `"name":"quote'and\"quote"`},
		{dry + "call odd colon:\t", `"name":"colon:name"`},
		{dry + "call odd ru\t", "\"name\":\"run$(touch owned)`touch owned`\""},
		{dry + "call odd \"ba\t", `"name":"bang!*;"`},
		{dry + "call demo echo message@serv\t--no-ch\t--protocol=mod\t", `mcpServers`},
		{dry + "read demo demo://ab\t", `"uri":"demo://about"`},
		{dry + "prompt demo rev\tcode=x fo\tcl\t", `"focus":"clarity"`},
		{dry + "prompt sdk ch\tto\tx\t", `"topic":"x-completed"`},
		{"launched spa\t--col\tgr\t--dry-r\t-o peer.log", `{"name":"space bar","arguments":{"color":"green"}}`},
	}
	for name, shell := range shells {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.needs(name)
			s.write("tools.json", awkwardTools)
			s.write("servers.json", `{"mcpServers": {"odd": {"command": "peer", "args": ["raw", "tools=tools.json", "log=odd.log"]},
				"sdk": {"command": "peer", "args": ["sdk"]}}}`)
			// Tab gives up on a server that is slow, as any is on a busy machine. Lists come from the cache.
			for _, warm := range []string{"list odd", "list sdk prompts", "export command odd -o launchers/launched"} {
				rig.Must(s.command(append([]string{"mcpq", "--config", "servers.json"}, strings.Fields(warm)...)...).Output())(s)
			}
			rig.Eventually(func() bool {
				out, _ := s.command("mcpq", "__complete", "fish", "=topic=x", "prompt", "sdk", "chat", "--config", "servers.json").Output()
				return strings.Contains(string(out), "x-completed")
			})
			term := s.terminal(append([]string{"env", "MCPQ_CONFIG=servers.json"}, shell[:len(shell)-1]...)...)
			loading := shell[len(shell)-1]
			forLauncher := strings.Replace(loading[strings.LastIndex(loading, ";")+1:], "mcpq completion", "launched --completion", 1)
			term.press(`export PATH="$PWD/launchers:$PATH"; ` + loading + "; " + forLauncher + "; echo ready >peer.log\r")
			s.awaitLog("ready", 1)
			for _, c := range cases {
				s.write("peer.log", "")
				term.press(c[0] + "\r")
				if !rig.Eventually(func() bool { return s.log() != "" }) || !strings.Contains(s.log(), c[1]) {
					t.Fatalf("%q gave %q, want %s\n%q", c[0], s.log(), c[1], term.screen())
				}
			}
			log, _ := os.ReadFile(s.path("odd.log"))
			if _, err := os.Stat(s.path("owned")); err == nil || strings.Contains(string(log), "tools/call") {
				t.Error("completion ran a command or called a tool")
			}
		})
	}
}

func TestCompletionGivesUpQuietly(t *testing.T) {
	s := newSandbox(t)
	s.write("servers.json", `{"mcpServers": {"mute": {"command": "sh", "args": ["-c", "echo pid $$ >>peer.log; exec cat >/dev/null"]}}}`)
	out, err := s.command("mcpq", "__complete", "fish", "=", "call", "--config", "servers.json", "mute").CombinedOutput()
	s.expect(string(rig.Must(out, err)(s)), `^words\n$`)
	s.expectNoProcesses()
}
