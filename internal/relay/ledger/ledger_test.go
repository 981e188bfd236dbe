package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/test/rig"
)

// A desk is a modern server whose tool "job" makes a task, "ask" a question, and "hang" nothing.
type desk struct {
	mu        sync.Mutex
	status    string
	cancelled []string
}

func (d *desk) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	params := x.Request.Params
	if params.Get("name").Is("hang") {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	result := fmt.Sprintf(`{"taskId":%s,"status":%q}`, params.Get("taskId"), cmp.Or(d.status, "working"))
	switch {
	case x.Request.Method == mcp.CancelTask:
		d.cancelled = append(d.cancelled, params.Get("taskId").Text())
	case params.Get("name").Is("job"):
		result = fmt.Sprintf(`{"resultType":"task","taskId":%s,"status":"working"}`, params.Get("id"))
	case params.Get("name").Is("ask"):
		result = `{"resultType":"input_required","requestState":"s"}`
	}
	return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(result), nil), nil
}

type sender func(who, method, params string) (*jsonrpc.Message, error)

func withLedger(t *testing.T, test func(*testing.T, *Ledger, *desk, sender)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l, server := New(t.Context()), new(desk)
		l.KeepsCallersApart = true
		front := l.Middleware("", server)(server)
		test(t, l, server, func(who, method, params string) (*jsonrpc.Message, error) {
			request := jsonrpc.NewRequest(rawjson.Int(1), method, rawjson.Value(params).With(mcp.Meta, modernMeta(nil)))
			return front.Exchange(t.Context(), relay.Exchange{Request: request, Origin: caller.From(caller.Caller{Name: who}, "")})
		})
	})
}

func TestATaskIsWorkUntilItsServerSaysOtherwise(t *testing.T) {
	withLedger(t, func(t *testing.T, l *Ledger, server *desk, send sender) {
		rig.Must(send("ada", mcp.CallTool, `{"name":"job","id":"t"}`))(t)
		for range 10 {
			time.Sleep(time.Hour)
			if idle := l.IdleFor(); idle != 0 {
				t.Fatalf("idle for %v with a task at work", idle)
			}
			synctest.Wait()
		}
		server.status = "completed"
		start := time.Now()
		if err := l.AwaitEmpty(t.Context()); err != nil || time.Since(start) < QuestionTime {
			t.Fatalf("its result was waited on for %v: %v", time.Since(start), err)
		}
	})
}

func TestAQuestionThatNobodyAnswersStopsCounting(t *testing.T) {
	withLedger(t, func(t *testing.T, l *Ledger, _ *desk, send sender) {
		rig.Must(send("ada", mcp.CallTool, `{"name":"ask"}`))(t)
		if load := l.Total(); load != (Load{Waiting: 1}) {
			t.Fatalf("the load is %+v", load)
		}
		time.Sleep(QuestionTime + time.Second)
		if load := l.Total(); load != (Load{}) {
			t.Fatalf("the load stays %+v", load)
		}
	})
}

func TestATaskWhoseQuestionNobodyAnswersLetsTheServerGoIdle(t *testing.T) {
	withLedger(t, func(t *testing.T, l *Ledger, server *desk, send sender) {
		server.status = mcp.TaskInputRequired
		rig.Must(send("ada", mcp.CallTool, `{"name":"job","id":"t"}`))(t)
		for start := time.Now(); l.IdleFor() < 30*time.Minute; time.Sleep(10 * time.Second) {
			if time.Since(start) > time.Hour {
				t.Fatalf("after an hour, the server has been idle for only %v", l.IdleFor())
			}
		}
	})
}

func TestStopEndsOnlyThatCallersWork(t *testing.T) {
	withLedger(t, func(t *testing.T, l *Ledger, server *desk, send sender) {
		ended := make(chan error, 2)
		for _, who := range []string{"ada", "bob"} {
			rig.Must(send(who, mcp.CallTool, `{"name":"job","id":"of `+who+`"}`))(t)
			go func() {
				_, err := send(who, mcp.CallTool, `{"name":"hang"}`)
				ended <- err
			}()
		}
		synctest.Wait()
		l.Stop(func(c caller.Caller) error { return map[string]error{"ada": caller.ErrLockedOut}[c.Name] }, server)
		synctest.Wait()
		want := map[caller.Owner]Load{{Caller: "bob"}: {Calls: 1, Tasks: 1}}
		if err, left := <-ended, l.ByOwner(); !errors.Is(err, caller.ErrLockedOut) || !maps.Equal(left, want) || !slices.Equal(server.cancelled, []string{"of ada"}) {
			t.Fatalf("the call ended with %v, %v is left, and %q were cancelled", err, left, server.cancelled)
		}
	})
}

func TestATaskIsUnknownToOtherCallers(t *testing.T) {
	withLedger(t, func(t *testing.T, _ *Ledger, server *desk, send sender) {
		rig.Must(send("ada", mcp.CallTool, `{"name":"job","id":"t"}`))(t)
		rig.Must(send("bob", mcp.CallTool, `{"name":"job","id":"own"}`))(t)
		for _, c := range [][2]string{
			{mcp.GetTask, `{"taskId":"t"}`}, {mcp.CancelTask, `{"taskId":"t"}`}, {mcp.CancelTask, `{"taskId":"own","TaskID":"t"}`},
			{mcp.Listen, `{"notifications":{"taskIds":["own","t"]}}`},
		} {
			if _, err := send("bob", c[0], c[1]); err == nil || server.cancelled != nil {
				t.Errorf("%s %s went through", c[0], c[1])
			}
		}
		rig.Must(send("ada", mcp.GetTask, `{"taskId":"t"}`))(t)
	})
}

func TestAGreedyCallerPushesOutOnlyItsOwnTasks(t *testing.T) {
	var o owners
	o.record("ada", "first")
	for i := range maxTasks {
		o.record("bob", strconv.Itoa(i))
	}
	if !o.owned[ownership{"ada", "first"}] || o.owned[ownership{"bob", "0"}] || len(o.owned) != maxTasks {
		t.Fatalf("of %d tasks, the wrong one was forgotten", len(o.owned))
	}
}
