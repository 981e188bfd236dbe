package mcpconn

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const (
	// A server may ignore a cancellation, and need not say when it has stopped.
	// So a cancelled call counts as running until it is answered, or for this long.
	cancelledCallTime = 5 * time.Minute
	// logEcho is how long after the end of a call a log message may still belong to that call.
	logEcho = 5 * time.Second

	// maxCancelled limits how many cancelled calls are tracked individually.
	maxCancelled = 4096
)

// router matches a server's messages to the exchanges that they belong to. Only Streamable HTTP shows
// that by itself. If the match is ambiguous, the router finds no exchange. It is safe for concurrent use.
type router struct {
	mu      sync.Mutex
	byID    map[string]*activeExchange
	byToken map[string]*activeExchange
	calls   map[*activeExchange]bool // A server may have questions about these.

	// cancelled and ended are used only on a shared connection.
	cancelled map[string]endedCall // It is keyed by id.
	ended     [2]endedCall         // These are the last calls of the last two owners.

	// early holds the questions about tasks that nobody is waiting for yet.
	early question.Pending
}

// An endedCall records who owned a call and when it ended.
type endedCall struct {
	owner caller.Owner
	at    time.Time
}

func newRouter() router {
	return router{
		byID: map[string]*activeExchange{}, byToken: map[string]*activeExchange{}, calls: map[*activeExchange]bool{},
		cancelled: map[string]endedCall{},
	}
}

// add registers an exchange, and returns any held questions about the task that it waits for.
func (r *router) add(e *activeExchange) []question.Question {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byID[e.id] = e
	if e.token != "" {
		r.byToken[e.token] = e
	}
	if mcp.MayAskForInput(e.Request.Method) {
		r.calls[e] = true
	}
	return r.early.TakeAll(func(q question.Question) bool { return e.awaits(taskOf(q.Request)) })
}

func (r *router) remove(e *activeExchange, shared, cancelled bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if shared && r.calls[e] {
		r.recordEnd(e, cancelled)
	}
	delete(r.byID, e.id)
	delete(r.byToken, e.token)
	delete(r.calls, e)
}

func (r *router) recordEnd(e *activeExchange, cancelled bool) {
	if r.ended[0].owner != e.Origin.Owner() {
		r.ended[1] = r.ended[0]
	}
	if r.ended[0] = (endedCall{e.Origin.Owner(), time.Now()}); !cancelled {
		return
	}
	if r.forgetOldCancellations(); len(r.cancelled) < maxCancelled {
		r.cancelled[e.id] = r.ended[0]
	} else {
		r.cancelled[""] = endedCall{caller.Owner{Client: "too many to tell"}, time.Now()}
	}
}

func (r *router) forgetOldCancellations() {
	maps.DeleteFunc(r.cancelled, func(_ string, t endedCall) bool { return time.Since(t.at) > cancelledCallTime })
}

// answeredLate records that the server has answered a cancelled call, which is therefore no longer running.
func (r *router) answeredLate(id rawjson.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cancelled, jsonrpc.Key(id))
}

// forgetServer drops the cancelled calls and held questions of a server that is gone.
func (r *router) forgetServer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.cancelled)
	r.early.TakeAll(question.Any)
}

func taskOf(m *jsonrpc.Message) string {
	return m.Params.Get(mcp.Meta, mcp.MetaRelatedTask, "taskId").Text()
}

func (r *router) find(m *jsonrpc.Message) *activeExchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch subscription := m.Params.Get(mcp.Meta, mcp.MetaSubscriptionID); {
	case m.Method == mcp.Progress:
		return r.byToken[jsonrpc.Key(m.Params.Get(mcp.MetaProgressToken))]
	case subscription != nil:
		return r.withID(subscription)
	case taskOf(m) != "":
		return r.awaiting(taskOf(m))
	case m.Method == mcp.Cancelled:
		if e := r.withID(m.Params.Get("requestId")); e != nil && e.Request.Method == mcp.Listen {
			return e
		}
		return r.onlyCall()
	case m.IsRequest() && m.Method != mcp.Ping:
		return r.onlyCall()
	case m.Method == mcp.Log, m.Method == mcp.ElicitationDone:
		return r.onlyRecentCall()
	default:
		return nil
	}
}

// withID finds an exchange by its id, even if the server has changed the id's type; see awaited.
func (r *router) withID(id rawjson.Value) *activeExchange {
	key := jsonrpc.Key(id)
	return cmp.Or(r.byID[key], r.byID[jsonrpc.Retyped(key)])
}

func (r *router) awaiting(taskID string) *activeExchange {
	for e := range r.calls {
		if e.awaits(taskID) {
			return e
		}
	}
	return nil
}

// onlyCall returns the running call if there is exactly one, and otherwise nil. It also returns nil if
// another owner has a cancelled call that may still be running.
func (r *router) onlyCall() (only *activeExchange) {
	if len(r.calls) != 1 {
		return nil
	}
	for e := range r.calls {
		only = e
	}
	r.forgetOldCancellations()
	for _, cancelled := range r.cancelled {
		if cancelled.owner != only.Origin.Owner() {
			return nil
		}
	}
	return only
}

// onlyRecentCall is like onlyCall, for messages that may arrive after their call has ended. It also
// returns nil if another owner's call ended within logEcho.
func (r *router) onlyRecentCall() *activeExchange {
	only := r.onlyCall()
	if only == nil || slices.ContainsFunc(r.ended[:], func(t endedCall) bool { return t.owner != only.Origin.Owner() && time.Since(t.at) < logEcho }) {
		return nil
	}
	return only
}

// hold keeps a question about a task until somebody waits for that task. It
// reports false for any other message.
func (r *router) hold(m *jsonrpc.Message) bool {
	return m.IsRequest() && taskOf(m) != "" && r.early.Add(question.Question{ID: m.ID, Request: m}) == nil
}
