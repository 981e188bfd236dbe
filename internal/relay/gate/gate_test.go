package gate

import (
	"context"
	"io"
	"strings"
	"testing"

	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/test/puppet"
)

// A shop is a server that lists some tools, and notes every other message that reaches it.
type shop struct {
	catalog.Catalog
	tools   string
	listErr error
	got     []string
}

func (s *shop) Exchange(_ context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	if x.Request.Method == mcp.ListTools {
		return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(`{"tools":[`+s.tools+`]}`), nil), s.listErr
	}
	s.got = append(s.got, string(x.Request.Raw))
	return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(`{"content":[{"type":"resource_link","uri":"a://linked"}]}`), nil), nil
}

// pass reports whether a message with these members gets through to the shop.
func (s *shop) pass(g *Gate, origin *caller.Origin, members string) bool {
	before := len(s.got)
	front := g.Middleware(func(context.Context, relay.Exchange) (catalog.Catalog, error) { return s, nil })(s)
	// What the server has got is the judge, and not the answer.
	_, _ = front.Exchange(context.Background(), relay.Exchange{Request: puppet.Parse(`{"jsonrpc":"2.0",` + members + `}`), Origin: origin})
	return len(s.got) > before
}

func callOf(tool string) string {
	return `"id":1,"method":"tools/call","params":{"name":"` + tool + `"}`
}

func readOf(uri string) string {
	return `"id":1,"method":"resources/read","params":{"uri":"` + uri + `"}`
}

func callerWith(name string, rule policy.Rule) *caller.Origin {
	return caller.From(caller.Caller{Name: name, Access: &caller.Access{Rule: rule}}, "")
}

func TestARequestFromNobodyIsRefusedEvenWithoutRules(t *testing.T) {
	s, g := new(shop), New(Options{}, nil)
	if s.pass(g, nil, callOf("a")) || s.pass(g, new(caller.Origin), callOf("a")) || !s.pass(g, caller.Operator(), callOf("a")) {
		t.Fatal("the server got", s.got)
	}
}

func TestNoOtherSpellingGetsPastADenial(t *testing.T) {
	s, g := new(shop), New(Options{}, policy.Rule{DenyTools: []string{"drop"}, DenyResources: []string{"file:///secret/*"}}.AsRules())
	for members, want := range map[string]bool{
		callOf("read"): true, readOf("file:///open/a"): true,
		callOf("drop"): false, callOf("DROP"): false, callOf(`\u0064rop`): false, callOf("drop "): false,
		`"method":"tools/call","params":{"name":"drop"}`:                      false,
		`"id":1,"method":"tools/call","params":{"name":"read","name":"drop"}`: false,
		`"id":1,"method":"tools/call","params":{"name":"read","Name":"drop"}`: false,
		`"id":1,"method":"ping","Method":"tools/call"`:                        false,
		readOf("file:///secret/a"):                                            false, readOf("file:///open/../secret/a"): false, readOf("file:///%73ecret/a"): false,
		readOf("mcpq://member/file:///secret/a"): false,
	} {
		if got := s.pass(g, caller.Operator(), members); got != want {
			t.Errorf("%s passes: %t", members, got)
		}
	}
}

func TestReadOnlyRefusesWhatItCannotLookUp(t *testing.T) {
	s := &shop{tools: `{"name":"read","annotations":{"readOnlyHint":true}},{"name":"write"}`}
	g := New(Options{}, policy.Rule{ReadOnly: true}.AsRules())
	passes := func(tool string) bool { return s.pass(g, caller.Operator(), callOf(tool)) }
	if !passes("read") || passes("write") || passes("unlisted") {
		t.Fatal("the server got", s.got)
	}
	if s.listErr = io.EOF; passes("read") {
		t.Fatal("a tool ran although its mark could not be read")
	}
}

func TestALinkOpensAResourceToThatCallerAlone(t *testing.T) {
	s, g := &shop{tools: `{"name":"find","_meta":{"ui":{"resourceUri":"ui://find"}}},{"name":"other","_meta":{"ui":{"resourceUri":"ui://other"}}}`}, New(Options{ForCallers: true}, nil)
	rule := policy.Rule{AllowTools: []string{"find"}}
	ada, bob, narrowed := callerWith("ada", rule), callerWith("bob", rule), callerWith("ada", policy.Rule{AllowTools: []string{}})
	for i, step := range []struct {
		who     *caller.Origin
		members string
		want    bool
	}{
		{ada, readOf("ui://find"), true}, {ada, readOf("ui://other"), false}, {ada, `"id":1,"method":"novel/method"`, false},
		{ada, readOf("a://linked"), false}, {ada, callOf("find"), true}, {ada, readOf("a://linked"), true},
		{bob, readOf("a://linked"), false}, {narrowed, readOf("a://linked"), false},
	} {
		if got := s.pass(g, step.who, step.members); got != step.want {
			t.Errorf("step %d, %s passes: %t", i, step.members, got)
		}
	}
}

func TestACallersRootsAreTakenOut(t *testing.T) {
	for _, passRoots := range []bool{false, true} {
		s, g := new(shop), New(Options{ForCallers: true, PassRoots: passRoots}, nil)
		for _, members := range []string{
			`"id":1,"method":"initialize","params":{"capabilities":{"roots":{}}}`, `"id":7,"result":{"roots":[]}`,
			`"id":1,"method":"tools/call","params":{"name":"a","inputResponses":{"q":{"roots":[]}}}`,
		} {
			s.got = nil
			if s.pass(g, callerWith("ada", policy.Rule{}), members); strings.Contains(strings.Join(s.got, ""), `"roots"`) != passRoots {
				t.Errorf("with PassRoots %t, the server got %s", passRoots, s.got)
			}
		}
	}
}
