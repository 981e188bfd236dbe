//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"mcpq/internal/wire/rawjson"
)

// askingHost is a legacy host whose call 1 has just brought a question from a command, of which it returns the id.
func (s sandbox) askingHost(answerTimeout string) (stdioHost, rawjson.Value) {
	s.write("tools.json", `{"answerTimeout":"`+answerTimeout+`","tools":{"ask":{"command":["sh","-c",`+
		`"echo pid $$ >>peer.log; \"$MCPQ_BIN\" ask --model Sure? && touch done; exec sleep 600"]}}}`)
	h := s.stdioHost("script:tools.json")
	h.say(strings.Replace(initialize, "elicitation", "sampling", 1), initialized, toolCall(1, "ask", ""))
	return h, rawjson.Value(h.await("sampling/createMessage")).Get("id")
}

func TestACommandDoesNotOutlastAQuestionThatGetsNoAnswer(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(stdioHost, rawjson.Value){
		"cancelled": func(h stdioHost, _ rawjson.Value) { h.say(cancellation(1)) },
		"gone":      func(h stdioHost, _ rawjson.Value) { h.die() },
		"rejected": func(h stdioHost, id rawjson.Value) {
			h.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-1,"message":"the user said no"}}`, id))
			h.await("the user said no")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			leave(s.askingHost("1h"))
			s.expectNoProcesses()
			if _, err := os.Stat(s.path("done")); err == nil {
				t.Error("the command took that for an answer")
			}
		})
	}
}

func TestSilenceEndsTheCallAndWithdrawsTheQuestion(t *testing.T) {
	s := newSandbox(t)
	h, id := s.askingHost("1s")
	s.expect(h.await("notifications/cancelled"), id.Text())
	s.expect(h.await(`"id":1`), `no answer came within .*"isError":true`)
	s.expectNoProcesses()
}

func TestEachCallerGetsItsOwnQuestion(t *testing.T) {
	s := newSandbox(t)
	s.write("tools.json", `{"tools":{"ask":{"inputSchema":{"properties":{"n":{}}},"command":["mcpq","ask","Which?","--choice","{n}"]}}}`)
	p := s.proxy("script:tools.json")
	var all sync.WaitGroup
	for i := range 24 {
		all.Go(func() {
			name, era := fmt.Sprint("caller", i), []string{"legacy", "modern"}[i%2]
			out, err := s.command("mcpq", "call", p.url, "ask", "n="+name, "--answer", "answer="+name, "--protocol", era).CombinedOutput()
			if err != nil || string(out) != name+"\n" {
				t.Errorf("%s got %q: %v", name, out, err)
			}
		})
	}
	all.Wait()
}

func TestAskOnATerminal(t *testing.T) {
	term := newSandbox(t).terminal("sh", "-c", `a=$(mcpq ask Colour? --choice red --choice blue --default red); b=$(mcpq ask Name?)
		mcpq ask Sure? --confirm; echo "got $a $b $?"`)
	term.await(`Colour\? \(red, blue\) \[red\] $`)
	term.press("green\n")
	term.await(`is not valid`)
	term.press("\n")
	term.await(`Name\? $`)
	term.press("007\n")
	term.await(`Sure\? \[y/N\] $`)
	term.press("\n")
	term.await(`got red 007 1`)
}
