package ledger

import (
	"context"
	"errors"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// If a client does not ask about its task, the ledger polls it. The interval grows with the task's age, within these bounds.
	shortestPoll, longestPoll = time.Second, time.Minute
	maxPolling                = 16
	cancelTime                = 10 * time.Second
	// lostTime is how long a task is remembered after its connection closes, so that it can still be cancelled over another connection.
	lostTime = 24 * time.Hour
)

type taskKey struct{ connection, id string }

type taskState int

const (
	working taskState = iota
	asking
	// unread means that the task has ended, but its client has not fetched the outcome.
	unread
	// lost means that the task can no longer be polled on its own connection.
	lost
)

// A task is one tracked task. The fields up to created never change, and Ledger.mu guards the rest.
type task struct {
	taskKey
	origin *caller.Origin
	server relay.Upstream
	// meta is the _meta for the ledger's own requests about the task. It is nil in the legacy era.
	meta    rawjson.Value
	created time.Time

	state taskState
	// since is when the task entered its state, and due is when it is next polled.
	since, due time.Time
	isPolled   bool
}

func newTask(x relay.Exchange, server relay.Upstream, key taskKey) *task {
	t := &task{taskKey: key, origin: x.Origin, server: server, created: time.Now(), since: time.Now()}
	if mcp.IsModern(x.Request) {
		t.meta = modernMeta(x.Request.Params.Get(mcp.Meta, mcp.MetaCapabilities))
	}
	return t
}

func modernMeta(capabilities rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText(mcp.MetaVersion, mcp.ModernVersion).With(mcp.MetaCapabilities, mcp.WithTasks(capabilities))
}

func (t *task) addTo(load *Load) {
	switch isRecent := time.Since(t.since) <= QuestionTime; {
	case t.state == working:
		load.Tasks++
	case t.state == asking && isRecent:
		load.Waiting++
	case t.state == unread && isRecent:
		load.Unread++
	}
}

// applyReport updates the task's state from a status report, and schedules the next poll.
func (t *task) applyReport(report rawjson.Value) {
	state := working
	if mcp.TaskEnded(report) {
		state = unread
	} else if report.Get("status").Is(mcp.TaskInputRequired) {
		state = asking
	}
	t.become(state)
	wanted := 2 * mcp.Milliseconds(report.Get("pollIntervalMs").Or(report.Get("pollInterval"))) // Doubled, so that a polling client asks first.
	t.due = time.Now().Add(min(max(time.Since(t.created)/4, wanted, shortestPoll), longestPoll))
}

func (t *task) become(state taskState) {
	if t.state != state {
		t.state, t.since = state, time.Now()
	}
}

// ask sends a request about the task as the operator, since the task's caller may have been locked out.
func (t *task) ask(ctx context.Context, server relay.Upstream, meta rawjson.Value, method string) (rawjson.Value, error) {
	x := relay.Exchange{
		Request: jsonrpc.NewNotification(method, rawjson.NewObject().With(mcp.Meta, meta)),
		Related: func(*jsonrpc.Message) {}, Origin: caller.Operator(),
	}
	return relay.SideRequest(ctx, server, x, method, mcp.TaskParams(t.id))
}

func (l *Ledger) addTask(t *task, report rawjson.Value) {
	t.applyReport(report)
	l.mu.Lock()
	defer l.mu.Unlock()
	if who := t.origin.Who(); who.IsKnown() && l.KeepsCallersApart {
		l.owners.record(who.Name, t.id)
	}
	if len(l.tasks) >= maxTasks {
		l.forgetOldestTask()
	}
	l.tasks[t.taskKey] = t
}

// forgetOldestTask evicts the oldest task of a small sample. A full scan would be too slow, since it may run for every new task.
func (l *Ledger) forgetOldestTask() {
	const sample = 32
	var oldest *task
	seen := 0
	for _, t := range l.tasks {
		if oldest == nil || t.created.Before(oldest.created) {
			oldest = t
		}
		if seen++; seen == sample {
			break
		}
	}
	delete(l.tasks, oldest.taskKey)
}

// noteReport updates a task from the response to a client's own request about it.
func (l *Ledger) noteReport(key taskKey, request, answer *jsonrpc.Message) {
	l.update(func() {
		switch t, report := l.tasks[key], answer.Result; {
		case t == nil, report == nil && request.Method != mcp.TaskResult:
		case request.Method == mcp.TaskResult, request.Method == mcp.CancelTask, mcp.IsModern(request) && mcp.TaskEnded(report):
			delete(l.tasks, key)
		case request.Method == mcp.UpdateTask:
			t.become(working)
		default:
			t.applyReport(report)
		}
	})
}

// review removes a task that has expired, or starts a poll if one is due. l.mu must be held.
func (l *Ledger) review(t *task) {
	switch {
	case t.state == unread && time.Since(t.since) > QuestionTime, t.state == lost && time.Since(t.since) > lostTime:
		delete(l.tasks, t.taskKey)
	case t.state == unread, t.state == lost, t.isPolled, time.Now().Before(t.due), l.polling == maxPolling:
	default:
		t.isPolled, l.polling = true, l.polling+1
		go l.poll(t)
	}
}

// poll fetches a task's status. It sets no timeout, because a server that is too busy to answer is still working.
func (l *Ledger) poll(t *task) {
	report, err := t.ask(l.life, t.server, t.meta, mcp.GetTask)
	rpc, isAnswer := errors.AsType[*jsonrpc.Error](err)
	// A poll must not reset the idle time, as update does, or a task with an abandoned question would keep the server running for ever.
	defer l.changed.Broadcast()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch t.isPolled, l.polling = false, l.polling-1; {
	case l.tasks[t.taskKey] != t:
	case err == nil:
		t.applyReport(report)
	case fault.KindOf(err) == fault.Timeout:
		t.due = time.Now().Add(shortestPoll)
	case isAnswer && rpc.Relayed() == nil: // The server no longer knows it.
		delete(l.tasks, t.taskKey)
	default:
		t.become(lost)
	}
}

func (l *Ledger) cancel(t *task, elsewhere relay.Upstream) {
	var isOpen, isOnly bool
	l.update(func() {
		isOpen, isOnly = l.tasks[t.taskKey] == t && t.state != unread, l.owners.count[t.id] == 1
		delete(l.tasks, t.taskKey)
	})
	if !isOpen {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(l.life, cancelTime)
		defer cancel()
		// Retry on another connection only if no other caller has this id. There, the id could name the other caller's task.
		if _, err := t.ask(ctx, t.server, t.meta, mcp.CancelTask); err != nil && isOnly && t.connection != "" {
			_, _ = t.ask(ctx, elsewhere, modernMeta(nil), mcp.CancelTask) // If that fails too, the task has ended with its connection.
		}
	}()
}
