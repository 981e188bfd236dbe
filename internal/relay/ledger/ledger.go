// Package ledger tracks the work in progress on a server: every call, stream, task and unanswered question, with its origin. Idle
// timers, the replacement of a server and the lockout of a caller all consult it. It also keeps callers out of each other's tasks.
package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// QuestionTime is how long an unanswered question or an unfetched task result counts as work. After that, its client is assumed to be gone.
const QuestionTime = 5 * time.Minute

// A Ledger tracks the work that passes through its Middleware. It is safe for concurrent use.
type Ledger struct {
	// KeepsCallersApart restricts each caller to its own tasks. The server cannot do that, because it sees all
	// callers as one client. Set it before the Ledger is used.
	KeepsCallersApart bool

	life context.Context
	// changed is signalled when work may have ended.
	changed wait.Signal

	mu    sync.Mutex
	calls map[*call]bool
	// questions are the requests of legacy servers that have no answer yet.
	questions map[question]bool
	// rounds holds the modern calls that were answered with input_required, keyed by a hash of their requestState.
	rounds    map[[sha256.Size]byte]round
	tasks     map[taskKey]*task
	owners    owners
	polling   int
	lastEnded time.Time
	wasUsed   bool
}

type call struct {
	origin   *caller.Origin
	isStream bool
	stop     context.CancelCauseFunc
}

type question struct {
	owner caller.Owner
	id    string
}

type round struct {
	owner caller.Owner
	asked time.Time
}

// A Load counts work.
type Load struct {
	// Calls counts the requests in flight. Questions counts the legacy server requests that wait for a client's answer during those calls.
	Calls, Questions int
	Streams          int
	// Tasks counts the tasks that are running.
	Tasks int
	// Waiting counts the tasks and modern calls that need input. Unread counts the finished tasks whose result the
	// client has not fetched. Neither counts anything that has waited longer than QuestionTime.
	Waiting, Unread int
}

// New returns an empty Ledger. It stops polling and cancelling tasks when life ends.
func New(life context.Context) *Ledger {
	return &Ledger{
		life: life, calls: map[*call]bool{}, questions: map[question]bool{}, rounds: map[[sha256.Size]byte]round{},
		tasks: map[taskKey]*task{}, lastEnded: time.Now(),
	}
}

// Middleware returns middleware that tracks the traffic to one connection. The connection name is part of each task's key, because
// different connections may use the same task ids. The ledger sends its own requests to poll and cancel those tasks to server.
func (l *Ledger) Middleware(connection string, server relay.Upstream) relay.Middleware {
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if x.Request.IsResponse() {
			l.update(func() { delete(l.questions, question{x.Origin.Owner(), jsonrpc.Key(x.Request.ID)}) })
		}
		if err := l.admit(x); err != nil {
			return nil, fault.NotRun(err)
		}
		if !x.Request.IsRequest() {
			return next.Exchange(ctx, x)
		}
		return l.serve(ctx, x, next, taskConnection{connection, server})
	})
}

// A taskConnection is the connection on which a task was created.
type taskConnection struct {
	connection string
	server     relay.Upstream
}

func (l *Ledger) serve(ctx context.Context, x relay.Exchange, next relay.Upstream, by taskConnection) (*jsonrpc.Message, error) {
	c, owner := &call{origin: x.Origin, isStream: mcp.IsStream(x.Request.Method)}, x.Origin.Owner()
	ctx, c.stop = context.WithCancelCause(ctx)
	defer c.stop(nil)
	l.begin(c, x.Request)
	defer l.end(c)
	if related := x.Related; related != nil && mcp.MayAskForInput(x.Request.Method) {
		x.Related = func(m *jsonrpc.Message) {
			l.Observe(owner, m)
			related(m)
		}
	}
	answer, err := next.Exchange(ctx, x)
	if errors.Is(context.Cause(ctx), caller.ErrLockedOut) {
		access.NotesOf(ctx).Deny()
	}
	if err != nil {
		return nil, err
	}
	return l.noteAnswer(x, answer, by), nil
}

func (l *Ledger) begin(c *call, request *jsonrpc.Message) {
	state := continued(request)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wasUsed = l.wasUsed || mcp.MayAskForInput(request.Method) || !mcp.IsRepeatable(request.Method)
	if l.calls[c] = true; state != nil {
		delete(l.rounds, sha256.Sum256([]byte(state.Text())))
	}
}

// continued returns the requestState of the call that a request continues, or nil.
func continued(request *jsonrpc.Message) rawjson.Value {
	if !mcp.MayAskForInput(request.Method) {
		return nil
	}
	return request.Params.Get("requestState")
}

func (l *Ledger) end(c *call) {
	l.update(func() {
		delete(l.calls, c)
		if len(l.questions) > 0 && !l.hasCall(c.origin.Owner()) { // The owner's last call has ended, so its questions are obsolete.
			maps.DeleteFunc(l.questions, func(q question, _ bool) bool { return q.owner == c.origin.Owner() })
		}
	})
}

func (l *Ledger) hasCall(owner caller.Owner) bool {
	for c := range l.calls {
		if !c.isStream && c.origin.Owner() == owner {
			return true
		}
	}
	return false
}

// update runs change under the lock, resets the idle time, and wakes the goroutines that wait for work to end.
func (l *Ledger) update(change func()) {
	defer l.changed.Broadcast()
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.lastEnded = time.Now()
}

// Observe inspects a message from a legacy server to a client, and records it if it asks or cancels a question.
func (l *Ledger) Observe(client caller.Owner, m *jsonrpc.Message) {
	const maxQuestions = 1 << 16
	switch {
	case m.IsRequest() && m.Method != mcp.Ping:
		l.update(func() {
			if len(l.questions) < maxQuestions && l.hasCall(client) {
				l.questions[question{client, jsonrpc.Key(m.ID)}] = true
			}
		})
	case m.Method == mcp.Cancelled:
		l.update(func() { delete(l.questions, question{client, jsonrpc.Key(m.Params.Get("requestId"))}) })
	}
}

func (l *Ledger) noteAnswer(x relay.Exchange, answer *jsonrpc.Message, by taskConnection) *jsonrpc.Message {
	switch method := x.Request.Method; {
	case mcp.IsAboutTask(method):
		l.noteReport(taskKey{by.connection, x.Request.Params.Get("taskId").Text()}, x.Request, answer)
	case method == mcp.ListTasks && l.KeepsCallersApart && x.Origin.Who().IsKnown() && answer.Result != nil:
		return answer.WithResult(answer.Result.With("tasks", l.ownTasks(x.Origin.Caller.Name, answer.Result.Get("tasks"))))
	case !mcp.MayAskForInput(method):
	case mcp.IsModern(x.Request) && answer.Result.Get(mcp.ResultType).Is(mcp.ResultInputRequired):
		l.addRound(x.Origin.Owner(), answer.Result.Get("requestState"))
	case method == mcp.CallTool:
		if created := mcp.CreatedTask(answer.Result); created != nil {
			l.addTask(newTask(x, by.server, taskKey{by.connection, created.Get("taskId").Text()}), created)
		}
	}
	return answer
}

// addRound records a call that waits for input. It ignores a call without a requestState, since the server holds no state for it.
func (l *Ledger) addRound(owner caller.Owner, state rawjson.Value) {
	const maxRounds = 1 << 12
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.rounds) >= maxRounds {
		l.forgetOldRounds()
	}
	if state.Present() && len(l.rounds) < maxRounds {
		l.rounds[sha256.Sum256([]byte(state.Text()))] = round{owner, time.Now()}
	}
}

func (l *Ledger) forgetOldRounds() {
	maps.DeleteFunc(l.rounds, func(_ [sha256.Size]byte, r round) bool { return time.Since(r.asked) > QuestionTime })
}

// Continues reports whether a request belongs to work in this ledger: it answers a waiting call's question, or taskID is a tracked task.
func (l *Ledger) Continues(request *jsonrpc.Message, taskID string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if state := continued(request); state != nil {
		_, isOpen := l.rounds[sha256.Sum256([]byte(state.Text()))]
		return isOpen
	}
	return l.tasks[taskKey{id: taskID}] != nil
}

// Stop cancels the calls, streams and tasks of each caller for which ends returns an error. It does not wait for them to
// end. A task may outlive its connection, so if cancelling it on that connection fails, Stop tries again on elsewhere.
func (l *Ledger) Stop(ends func(caller.Caller) error, elsewhere relay.Upstream) {
	l.mu.Lock()
	calls, tasks := slices.Collect(maps.Keys(l.calls)), slices.Collect(maps.Values(l.tasks))
	l.mu.Unlock()
	for _, c := range calls {
		if cause := ends(c.origin.Who()); cause != nil {
			c.stop(cause)
		}
	}
	for _, t := range tasks {
		if ends(t.origin.Who()) != nil {
			l.cancel(t, elsewhere)
		}
	}
}
