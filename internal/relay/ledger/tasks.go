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
	// A task that its client does not ask about is polled more and more seldom, between these intervals.
	shortestPoll, longestPoll = time.Second, time.Minute
	maxPolling                = 16
	cancelTime                = 10 * time.Second
	// lostTime is how long a task whose connection has closed may still be cancelled by another way.
	lostTime = 24 * time.Hour
)

type taskKey struct{ connection, id string }

type taskState int

const (
	working taskState = iota
	asking
	// unread has ended, and its client has not been given the outcome.
	unread
	// lost cannot be asked about on its own connection any more.
	lost
)

// A task's first fields never change. The ledger's lock guards the rest.
type task struct {
	taskKey
	origin *caller.Origin
	server relay.Upstream
	// meta is what the ledger's own requests need in the modern era.
	meta    rawjson.Value
	created time.Time

	state taskState
	// since is when it came to that state, and due when it is next polled.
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

// hear takes a report on the task.
func (t *task) hear(report rawjson.Value) {
	state := working
	if mcp.TaskEnded(report) {
		state = unread
	} else if report.Get("status").Is(mcp.TaskInputRequired) {
		state = asking
	}
	t.become(state)
	wanted := 2 * mcp.Milliseconds(report.Get("pollIntervalMs").Or(report.Get("pollInterval"))) // A client that polls by itself comes first.
	t.due = time.Now().Add(min(max(time.Since(t.created)/4, wanted, shortestPoll), longestPoll))
}

func (t *task) become(state taskState) {
	if t.state != state {
		t.state, t.since = state, time.Now()
	}
}

// ask makes a request about the task as the operator, since its own caller may no longer be let in.
func (t *task) ask(ctx context.Context, server relay.Upstream, meta rawjson.Value, method string) (rawjson.Value, error) {
	x := relay.Exchange{
		Request: jsonrpc.NewNotification(method, rawjson.NewObject().With(mcp.Meta, meta)),
		Related: func(*jsonrpc.Message) {}, Origin: caller.Operator(),
	}
	return relay.SideRequest(ctx, server, x, method, mcp.TaskParams(t.id))
}

func (l *Ledger) addTask(t *task, report rawjson.Value) {
	t.hear(report)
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

// forgetOldestTask looks at a few, since it may be called for every new task.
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

// noteReport takes the answer to a client's own request about a task.
func (l *Ledger) noteReport(key taskKey, request, answer *jsonrpc.Message) {
	l.update(func() {
		switch t, report := l.tasks[key], answer.Result; {
		case t == nil, report == nil && request.Method != mcp.TaskResult:
		case request.Method == mcp.TaskResult, request.Method == mcp.CancelTask, mcp.IsModern(request) && mcp.TaskEnded(report):
			delete(l.tasks, key)
		case request.Method == mcp.UpdateTask:
			t.become(working)
		default:
			t.hear(report)
		}
	})
}

// review forgets a task that nobody will come for, and begins to poll one that is due. The caller holds the lock.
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

// poll has no time limit, because a server that is too busy to answer is still at work.
func (l *Ledger) poll(t *task) {
	report, err := t.ask(l.life, t.server, t.meta, mcp.GetTask)
	rpc, isAnswer := errors.AsType[*jsonrpc.Error](err)
	l.update(func() {
		switch t.isPolled, l.polling = false, l.polling-1; {
		case l.tasks[t.taskKey] != t:
		case err == nil:
			t.hear(report)
		case fault.KindOf(err) == fault.Timeout:
			t.due = time.Now().Add(shortestPoll)
		case isAnswer && rpc.Relayed() == nil: // The server no longer knows it.
			delete(l.tasks, t.taskKey)
		default:
			t.become(lost)
		}
	})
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
		// On another connection, an id that two callers have could be the other one's task.
		if _, err := t.ask(ctx, t.server, t.meta, mcp.CancelTask); err != nil && isOnly && t.connection != "" {
			_, _ = t.ask(ctx, elsewhere, modernMeta(nil), mcp.CancelTask) // If that fails too, the task has ended with its connection.
		}
	}()
}
