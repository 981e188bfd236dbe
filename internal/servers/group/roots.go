package group

import (
	"context"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// rootsTimeout bounds the wait for a member to ask for the roots, and for the client to give them.
	rootsTimeout = 2 * time.Second
	// rootsSettling is how long a member is given to apply them, since nothing says when it has.
	rootsSettling = 100 * time.Millisecond
)

// A rootsQuestion tracks a member's latest roots/list request. It is safe for concurrent use.
//
// A legacy server asks for roots at startup, and normally has the answer long before its first call. A member is
// started by its first call, so that call has to wait for the answer.
type rootsQuestion struct {
	mu       sync.Mutex
	id       string
	answered *wait.Attempt[time.Time]
}

func (q *rootsQuestion) note(message *jsonrpc.Message) {
	if message.Method == mcp.ListRoots {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.id, q.answered = jsonrpc.Key(message.ID), wait.NewAttempt[time.Time]()
	}
}

func (q *rootsQuestion) noteAnswer(id rawjson.Value) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.id == jsonrpc.Key(id) {
		q.id = ""
		q.answered.Finish(time.Now(), nil)
	}
}

// settle waits until a newly started member has received its roots, if it asks for them. It gives up after rootsTimeout.
func (q *rootsQuestion) settle(ctx context.Context, l *memberConn) {
	ctx, cancel := context.WithTimeout(ctx, rootsTimeout)
	defer cancel()
	_ = l.conn.Ping(ctx) // A member that wants roots has asked for them by the time it answers a ping.
	q.mu.Lock()
	answered := q.answered
	q.mu.Unlock()
	if answered == nil {
		return
	}
	if at, err := answered.Wait(ctx); err == nil {
		_ = wait.For(ctx, rootsSettling-time.Since(at)) // The call notices if it has been cancelled.
	}
}

func (m *member) settleRoots(ctx context.Context, l *memberConn, x relay.Exchange) {
	hello := m.group.hello.Load()
	if mcp.MayAskForInput(x.Request.Method) && !l.conn.Server().Modern() && hello.Params.Get("capabilities", "roots") != nil {
		l.settling.Do(func() { m.roots.settle(ctx, l) })
	}
}
