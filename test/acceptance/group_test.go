//go:build unix

package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const toolsChanged = "notifications/tools/list_changed"

// groupHost writes the config file, and gets through the handshake with a bridge to all its entries.
func (s sandbox) groupHost(entries ...string) stdioHost {
	s.Helper()
	s.writeEntries(entries...)
	h := s.stdioHost("group:all", "--config", "servers.json")
	h.say(initialize, initialized)
	h.await("mcpq-group")
	return h
}

func (s sandbox) writeEntries(entries ...string) {
	s.write("servers.json", `{"mcpServers":{`+strings.Join(entries, ",")+`}}`)
}

func shellEntry(name, command string) string {
	return fmt.Sprintf(`%q:{"command":"sh","args":["-c",%q]}`, name, command)
}

func (h stdioHost) listTools() string {
	h.Helper()
	h.say(`{"jsonrpc":"2.0","id":"list","method":"tools/list"}`)
	return h.await(`"id":"list"`)
}

func (h stdioHost) call(id int, name string) string {
	h.Helper()
	h.say(toolCall(id, name, ""))
	return h.await(fmt.Sprintf(`"id":%d`, id))
}

func TestAHostIsToldWhenAStoredListWasWrong(t *testing.T) {
	s := newSandbox(t)
	entry := shellEntry("a", "exec peer raw tools=tools.json log=peer.log")
	s.writeEntries(entry)
	s.write("tools.json", `[{"name":"old"}]`)
	s.run("sh", "-c", `echo "$0" | mcpq serve-stdio group:all --config servers.json`, initialize) // A list is stored for one kind of client.
	s.write("tools.json", `[{"name":"new"}]`)
	s.write("peer.log", "")

	h := s.groupHost(entry)
	s.expect(h.listTools(), `\[\{"name":"a__old",[^[]*\]`)
	s.expect(s.log(), "^$")
	h.say(toolCall(1, "a__old", ""))
	h.await(toolsChanged)
	s.expect(h.listTools(), `\[\{"name":"a__new",[^[]*\]`)
}

func TestALateMemberIsAnnouncedAndHoldsUpNoOther(t *testing.T) {
	s := newSandbox(t)
	h := s.groupHost(shellEntry("late", "until [ -e go ]; do sleep 0.05; done; exec peer raw"), shellEntry("quick", "exec peer raw"))
	if tools := h.listTools(); strings.Contains(tools, "late__") {
		t.Fatal("the late member was listed:", tools)
	}
	h.say(toolCall(1, "late__pid", ""))
	s.expect(h.call(2, "quick__count"), `"text":"1"`)
	s.write("go", "")
	h.await(toolsChanged)
	s.expect(h.listTools(), "late__count.*quick__count")
}

func TestCallsToAMemberThatIsStartingKeepTheirOrder(t *testing.T) {
	s := newSandbox(t)
	entry := shellEntry("a", "exec peer raw")
	s.writeEntries(entry)
	s.run("mcpq", "list", "a", "--config", "servers.json")
	h := s.groupHost(entry)
	const calls = 50
	for id := 1; id <= calls; id++ {
		h.say(toolCall(id, "a__count", ""))
	}
	for range calls {
		var count, id int
		_, rest, _ := strings.Cut(h.await(`"text"`), `"text":"`)
		if _, err := fmt.Sscanf(rest, `%d"}]},"jsonrpc":"2.0","id":%d`, &count, &id); err != nil || count != id {
			t.Fatalf("call %d came as number %d: %v", id, count, err)
		}
	}
}

func TestQuestionsWithOneIDReachTheirOwnMembers(t *testing.T) {
	s := newSandbox(t)
	h := s.groupHost(shellEntry("a", "exec peer raw"), shellEntry("b", "exec peer raw"))
	var answers []string
	for id, name := range []string{"a", "b"} {
		h.say(toolCall(id+1, name+"__ask", `,"arguments":{"with":"?"}`))
		_, question, _ := strings.Cut(h.await("elicitation/create"), `"id":`)
		questionID, _, _ := strings.Cut(question, `,"method"`)
		answers = append(answers, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"for":%q}}`, questionID, name))
	}
	h.say(answers[1])
	s.expect(h.await(`"id":2`), `for\\":\\"b`)
	h.say(answers[0])
	s.expect(h.await(`"id":1`), `for\\":\\"a`)
}

func TestAnEditToTheConfigTakesEffect(t *testing.T) {
	s := newSandbox(t)
	kept, gone := shellEntry("kept", "exec peer raw"), shellEntry("gone", "exec peer raw log=peer.log")
	h := s.groupHost(kept, gone)
	s.expect(h.call(1, "kept__count"), `"text":"1"`)

	s.writeEntries(kept, shellEntry("added", "exec peer raw"))
	h.await(toolsChanged)
	if tools := h.listTools(); !strings.Contains(tools, "added__count") || strings.Contains(tools, "gone__") {
		t.Fatal("the edit had no effect:", tools)
	}
	s.expectNoProcesses()

	for _, broken := range []string{`{"mcpServers":{`, `{"mcpServers":{"kept":{"command":"peer","args":"raw"}}}`} {
		s.write("servers.json", broken)
		h.awaitWarning("keeps")
		s.expect(h.listTools(), "kept__count")
	}
	s.expect(h.call(2, "kept__count"), `"text":"2"`)
}

func TestAMemberJoinsAfterItsLogin(t *testing.T) {
	s := newSandbox(t)
	h := s.groupHost(fmt.Sprintf(`"docs":{"url":%q}`, s.server("http", "oauth")[0]+"/mcp"))
	s.expect(h.listTools(), `"tools":\[\]`)
	s.expect(h.call(1, "docs__count"), "mcpq login docs --config")
	s.run("env", "BROWSER=fetch", "mcpq", "login", "docs", "--config", "servers.json")
	h.await(toolsChanged)
	s.expect(h.call(2, "docs__count"), `"text":"1"`)
}

func TestAMembersFirstCallFollowsItsRoots(t *testing.T) {
	s := newSandbox(t)
	s.writeEntries(shellEntry("a", "exec peer raw rooted log=peer.log"))
	s.run("mcpq", "list", "a", "--config", "servers.json")
	s.write("peer.log", "")
	h := s.stdioHost("group:all", "--config", "servers.json")
	h.say(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}}}}`, initialized, toolCall(1, "a__count", ""))
	id := regexp.MustCompile(`"id":"[^"]*"`).FindString(h.await("roots/list"))
	h.say(`{"jsonrpc":"2.0",` + id + `,"result":{"roots":[]}}`)
	h.await(`"id":1`)
	s.expect(s.log(), `(?s)"roots":\[\].*tools/call`)
}

func TestASlipInTheConfigKeepsTheMember(t *testing.T) {
	s := newSandbox(t)
	h := s.groupHost(shellEntry("a", "exec peer raw"))
	h.call(1, "a__count")
	s.writeEntries(`"a":{"programme":"sh"}`)
	h.awaitWarning(`has no "command"`)
	s.write("servers.json", "")
	h.awaitWarning("is empty")
	s.expect(h.call(2, "a__count"), `"text":"2"`)
}
