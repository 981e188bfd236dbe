package group

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

// A stub is a modern member with one tool, which announces no change.
type stub struct {
	tool atomic.Pointer[string]
}

func newStub(tool string) *stub {
	s := new(stub)
	s.tool.Store(&tool)
	return s
}

func (s *stub) Exchange(_ context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	result := map[string]string{
		mcp.Discover: `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`, mcp.ListTools: `{"tools":[{"name":"` + *s.tool.Load() + `"}]}`,
	}[x.Request.Method]
	return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(cmp.Or(result, `{"content":[]}`)), nil), nil
}

func memberOf(name string, target mcpconn.Target, start func(context.Context) error) Member {
	return Member{
		Name: name, Prefix: name, IsInUse: func() bool { return false },
		Stored: func(mcp.List, rawjson.Value) (Listing, bool) { return Listing{}, false },
		Open: func(ctx context.Context) (Dialer, error) {
			return Dialer{
				Target: target, Options: mcpconn.Options{NameSetting: strings.ToLower}, ListTimeout: time.Minute, Close: func() {},
				Store: func(string, rawjson.Value, mcpconn.ServerDetails, mcpconn.Listing) {},
			}, start(ctx)
		},
	}
}

func starts(context.Context) error { return nil }

func dies(context.Context) error { return fault.Connection.Errorf("it is down") }

func hangs(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func groupOf(members ...Member) mcpconn.Target {
	return Target(Options{Name: "g", ForHosts: true, Warn: func(string) {}, Roster: func() ([]Member, int) { return members, 0 }})
}

func connectTo(t *testing.T, members ...Member) *mcpconn.Conn {
	t.Helper()
	conn := rig.Must(mcpconn.Connect(t.Context(), groupOf(members...), mcpconn.Options{}))(t)
	t.Cleanup(conn.Close)
	return conn
}

func expectTools(t *testing.T, conn *mcpconn.Conn, want string) {
	t.Helper()
	puppet.Match(t, rig.Must(conn.Call(t.Context(), mcp.ListTools, nil, mcpconn.Handler{}))(t).Get("tools"), "^"+regexp.QuoteMeta(want)+"$")
}

func callAs(ctx context.Context, conn *mcpconn.Conn, origin *caller.Origin, tool string) error {
	_, err := conn.Call(ctx, mcp.CallTool, rawjson.NewObject().WithText("name", tool), mcpconn.Handler{Origin: origin})
	return err
}

func TestAListIsFetchedAgainWithoutANotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newStub("old")
		conn := connectTo(t, memberOf("a", relay.Target("a", a), starts))
		if err := callAs(t.Context(), conn, nil, "a__old"); err != nil {
			t.Fatal(err)
		}
		expectTools(t, conn, `[{"name":"a__old"}]`)
		a.tool.Store(new("new"))
		time.Sleep(recheckAfter + time.Second)
		expectTools(t, conn, `[{"name":"a__new"}]`)
	})
}

func TestASlowMemberOfAnInnerGroupCostsOnlyItsOwnTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := relay.Target("a", newStub("t"))
		inner := memberOf("inner", groupOf(memberOf("a", server, starts), memberOf("slow", server, hangs)), starts)
		inner.Depth = 1
		expectTools(t, connectTo(t, inner), `[{"name":"inner__a__t"}]`)
	})
}

func TestAGroupIsHealthyWhileOneMemberLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := relay.Target("a", newStub("t"))
		dead, alive := memberOf("dead", server, dies), memberOf("alive", server, starts)
		if err := catalog.Of(connectTo(t, dead, memberOf("slow", server, hangs), alive)).Check(t.Context()); err != nil {
			t.Error(err)
		}
		puppet.Match(t, fmt.Sprint(catalog.Of(connectTo(t, dead)).Check(t.Context())), "no member of g is working.*it is down")
	})
}

func TestACallToAMemberThatCannotStartIsKnownAsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn := connectTo(t, memberOf("dead", relay.Target("a", newStub("t")), dies))
		if err := callAs(t.Context(), conn, nil, "dead__t"); err == nil || !fault.Describe(err).NotRun {
			t.Fatal(err)
		}
	})
}

func TestARequestIsRoutedOnlyWithinItsScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := relay.Target("a", newStub("t"))
		conn := connectTo(t, memberOf("a", server, starts), memberOf("b", server, starts))
		onlyA := caller.Operator().Within(caller.Scope{Members: []string{"a"}})
		if a, b := callAs(t.Context(), conn, onlyA, "a__t"), callAs(t.Context(), conn, onlyA, "b__t"); a != nil || b == nil {
			t.Errorf("a gives %v, and b %v", a, b)
		}
		if callAs(t.Context(), conn, new(caller.Origin), "a__t") == nil {
			t.Error("a request from nobody was routed")
		}
	})
}
