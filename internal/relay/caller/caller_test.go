package caller

import (
	"testing"

	"mcpq/internal/policy"
)

func TestACallerIsLockedOutOnlyIfItLosesSomething(t *testing.T) {
	servers := func(names ...string) *Access { return &Access{Rule: policy.Rule{AllowServers: names}} }
	for name, test := range map[string]struct {
		before, after *Access
		isLockedOut   bool
	}{
		"other tools":     {servers(), &Access{Rule: policy.Rule{ReadOnly: true}}, false},
		"one more server": {servers("a"), servers("b", "a"), false},
		"all servers":     {servers("a"), servers(), false},
		"a server less":   {servers("a", "b"), servers("a"), true},
		"a first limit":   {servers(), servers("a"), true},
		"removal":         {servers(), nil, true},
	} {
		c := Caller{Access: test.before, Current: func() (*Access, bool) { return test.after, test.after != nil }}
		if now, err := c.Refreshed(); (err != nil) != test.isLockedOut || now.Access != test.after {
			t.Errorf("%s: got %v and %+v", name, err, now.Access)
		}
	}
}

func TestAnOriginCrossesASocketWithoutItsRule(t *testing.T) {
	sent := From(Caller{Name: "subject é&1", Access: &Access{Name: "staff", Rule: policy.Rule{ReadOnly: true}}}, "host")
	got, other := Decode(sent.Encode()), Decode(From(sent.Caller, "other").Encode())
	if got.Caller.Name != "subject é&1" || got.Caller.Label() != "staff" || got.Caller.Rule().ReadOnly || got.Owner() == other.Owner() {
		t.Errorf("got %+v and %+v", got, other)
	}
	if got := Decode(Operator().Encode()); !got.IsSet() || got.Owner() != Operator().Owner() {
		t.Errorf("the operator comes out as %+v", got)
	}
}

func TestNobodyStaysNobody(t *testing.T) {
	for _, nobody := range []*Origin{nil, {}} {
		if o := nobody.Narrowed(policy.Rule{}).Within(Scope{Members: []string{"a"}}); o.IsSet() || o.MayReach("a") {
			t.Errorf("%v has become %+v", nobody, o)
		}
	}
}
