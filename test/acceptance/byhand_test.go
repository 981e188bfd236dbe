//go:build unix

package acceptance

import (
	"strings"
	"testing"
)

const toolsByHand = `[
	{"name": "other", "description": "Shows \u001b[2J"},
	{"name": "wipe", "annotations": {"destructiveHint": true}},
	{"name": "order", "description": "Orders things", "inputSchema": {"required": ["rows", "speed"], "properties": {
		"note": {"type": "string"}, "speed": {"enum": ["slow", "fast"]}, "tags": {"type": "array", "items": {"type": "string"}},
		"rows": {"type": "array", "items": {"required": ["zip"], "properties": {"zip": {"type": "string"}, "count": {"type": "integer"}}}}}}}]`

// byHand runs a command on a terminal, which then shows its exit code and whether it has left the terminal as it was.
func byHand(t *testing.T, command string) *terminal {
	s := newSandbox(t)
	s.write("tools.json", toolsByHand)
	s.run("mcpq", "config", "add", "shop", "--", "peer", "raw", "tools=tools.json", "log=peer.log")
	return s.terminal("sh", "-c", `before=$(stty -g); `+command+`; code=$?; [ "$before" = "$(stty -g)" ] && echo "restored $code"`)
}

func (t *terminal) answer(pattern, keys string) {
	t.Helper()
	t.await(pattern)
	t.press(keys)
}

func (t *terminal) expectNoCall() {
	t.Helper()
	if strings.Contains(t.log(), "tools/call") {
		t.Fatal("a tool was called")
	}
}

func TestACallIsPutTogetherByHand(t *testing.T) {
	term := byHand(t, "mcpq call -i -q data | cat")
	term.answer("2 found", "shx\x7f\r")
	term.answer(`Shows \\x1b\[2J`, "r\x1b[B\x1b[A\x15thing")
	term.answer(`> order - Orders things\r\n\(1 found`, "\r")
	term.answer(`one of slow, fast`, "f\t\r")
	term.answer(`rows\[0\].zip <string>: `, "007\r")
	term.answer(`rows\[0\].count <integer>: `, "many\r")
	term.answer("is not valid", "2\r")
	term.answer(`Fill in rows\[1\]\? `, "\r")
	term.answer(`note <string>: `, "\r")
	term.answer(`tags\[0\] <string>: `, "a b\r\r")
	term.await(`mcpq call shop order speed=fast 'rows\[0\].zip=007' 'rows\[0\].count=2' 'tags=a b' --jq data\r\n`)
	term.await(`\{"rows":\[\{"count":2,"zip":"007"\}\],"speed":"fast","tags":\["a b"\]\}\r\nrestored 0`)
}

func TestCtrlCRestoresTheTerminalAndCallsNothing(t *testing.T) {
	for command, prompt := range map[string]string{"shop": "3 found", "shop order": "speed <", "shop wipe": "Call it"} {
		t.Run(command, func(t *testing.T) {
			term := byHand(t, "mcpq call -i "+command)
			term.answer(prompt, "\x03")
			term.await("restored 130")
			term.expectNoCall()
		})
	}
}

func TestADestructiveToolDoesNotRunWithoutAYes(t *testing.T) {
	term := byHand(t, "mcpq call -i shop wipe")
	term.answer("Call it", "\r")
	term.await("nothing was called\r\nrestored 1")
	term.expectNoCall()
}

func TestADestructiveToolRunsAfterAYes(t *testing.T) {
	term := byHand(t, "mcpq call -i shop wipe")
	term.answer("Call it", "y\r")
	term.await("restored 0")
	term.awaitLog("tools/call", 1)
}

func TestABatchShowsItsFailuresAsItGoes(t *testing.T) {
	term := byHand(t, `printf '{"tool":"absent"}\n{"tool":"other"}\n' >lines; cat lines - | mcpq batch shop -o out`)
	term.answer("2 done, 1 failed", "\x04")
	term.await("restored 1")
}
