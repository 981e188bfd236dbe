package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/relay/ledger"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

const (
	// failureCacheTime is how long a failure to start is cached. Requests during that time get the same error, without a retry.
	failureCacheTime = 500 * time.Millisecond
	// unusedTime is how long a member that was started only for a listing keeps running if nothing calls it.
	unusedTime = 30 * time.Second
)

var (
	errRetired = errors.New("the server was stopped because its config entry changed; try again")
	errUnused  = errors.New("the server was stopped because it was unused; try again")
)

// A member is one server of one connection. It is safe for concurrent use.
type member struct {
	Member
	naming
	label string
	// serial distinguishes the member from earlier ones with the same label, which may still have open questions.
	serial string
	group  *connection
	life   context.Context
	end    context.CancelCauseFunc
	// taskTag is the prefix of the member's task ids. It is the label, plus the serial if a replaced member with that label still has work.
	taskTag string
	// work tracks the member's calls, tasks and questions, all of which pass through tracked. fetching counts the list fetches in progress.
	work     *ledger.Ledger
	tracked  relay.Upstream
	fetching wait.Count
	lists    [4]list
	isInUse  atomic.Pointer[func() bool]
	roots    rootsQuestion

	// mu guards what follows, and the lists.
	mu sync.Mutex
	// run is the member's latest run. If isCurrent is false, it is being stopped, needs a retry, or was inherited
	// from the member that this one replaces.
	run        *run
	isCurrent  bool
	called     bool
	lastTurn   <-chan struct{}
	lastWarned string
	// startDue is when listings stop waiting for the member to start. All listings share this deadline until the member has started.
	startDue time.Time
}

// A run is one lifetime of a member's server, from the beginning of its startup until its processes have exited.
type run struct {
	*wait.Attempt[*memberConn]
	hello  *jsonrpc.Message
	stop   context.CancelCauseFunc
	closed chan struct{}
}

// newMember creates a member without starting it. The previous argument is the member that it replaces, or nil.
func (c *connection) newMember(description Member, previous *member) *member {
	m := &member{
		Member: description, group: c, label: labelOf(description.Name),
		naming: newNaming(description.Prefix, cmp.Or(c.MaxName, DefaultMaxName)),
	}
	m.life, m.end = context.WithCancelCause(c.life)
	m.serial = strconv.FormatInt(c.serials.Add(1), 10)
	c.bySerial.Store(m.serial, m)
	m.work = ledger.New(m.life)
	m.tracked, m.taskTag = m.work.Middleware("", relay.Func(m.send))(relay.Func(m.send)), m.label
	if slices.ContainsFunc(append(c.retired(), previous), func(old *member) bool { return old != nil && old.label == m.label && old.hasWork() }) {
		m.taskTag += serialMark + m.serial
	}
	for i, kind := range mcp.Lists() {
		m.lists[i].List = kind
	}
	// Inherit the old run, so that the new server starts only after the old one exits: the old one may hold a lock
	// or a port. If the old server is still busy, do not make the new one wait.
	if previous != nil && !previous.hasWork() && previous.fetching.IsZero() {
		previous.mu.Lock()
		defer previous.mu.Unlock()
		m.run = previous.run
	}
	return m
}

func (m *member) hasWork() bool { return m.work.Total() != ledger.Load{} }

// retire stops the member once its calls and tasks have ended, and their results have been fetched.
func (m *member) retire() {
	m.group.retiring.Store(m, nil)
	m.group.spawn(func() {
		_, _ = m.fetching.AwaitZero(m.life), m.work.AwaitEmpty(m.life) // If life has ended, so has the member.
		m.end(errRetired)
		m.group.retiring.Delete(m)
		m.group.bySerial.Delete(m.serial)
	})
}

// connect returns the member's connection, and starts the member if necessary. If forCall is set, the member is not stopped as unused.
func (m *member) connect(ctx context.Context, forCall bool) (*memberConn, error) {
	return m.begin(forCall).Wait(ctx)
}

// begin is like connect, but returns the run without waiting for it to start.
func (m *member) begin(forCall bool) *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	hello := m.group.hello.Load()
	if !m.isCurrent || m.run.FailedLongerAgoThan(failureCacheTime) || forCall && m.run.hello != hello {
		m.run, m.isCurrent = m.newRun(hello, m.run), true
	}
	m.called = m.called || forCall
	return m.run
}

// current returns the member's run, which may be starting or have failed, or else nil.
func (m *member) current() *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isCurrent {
		return nil
	}
	return m.run
}

// running returns the member's connection, if it has one now.
func (m *member) running() (*memberConn, bool) {
	if r := m.current(); r != nil {
		return r.Value()
	}
	return nil, false
}

func (m *member) newRun(hello *jsonrpc.Message, previous *run) *run {
	life, stop := context.WithCancelCause(m.life)
	r := &run{Attempt: wait.NewAttempt[*memberConn](), hello: hello, stop: stop, closed: make(chan struct{})}
	m.group.spawn(func() {
		defer close(r.closed)
		defer stop(nil)
		if previous != nil {
			previous.stop(errRetired)
			<-previous.closed
		}
		l, err := m.open(life, hello)
		if err == nil {
			defer l.close()
			m.refreshAll()
		}
		if r.Finish(l, err); err == nil {
			m.stopIfUnused(life, r)
			<-life.Done()
		}
	})
	return r
}

func (m *member) stopIfUnused(life context.Context, r *run) {
	// A nested group stops its own unused members.
	if l, _ := r.Value(); catalog.IsGroup(l.conn) || wait.For(life, unusedTime) != nil || m.fetching.AwaitZero(life) != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.called && m.run == r && m.fetching.IsZero() {
		m.isCurrent = false
		r.stop(errUnused)
	}
}

// exchange forwards a request to the member. It clears the scope, which names this group's members and does not apply to a nested group.
func (m *member) exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	x.Origin = x.Origin.Within(caller.Scope{})
	return m.tracked.Exchange(ctx, x)
}

// send sends a request after the member's earlier requests have been sent, to keep their order. It does not block requests for other members.
func (m *member) send(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	before, sent := m.takeTurn()
	defer sent()
	x.MarkSent()
	x.Sent = sent
	l, err := m.connect(ctx, true)
	if err == nil && before != nil {
		_, err = wait.On(ctx, before)
	}
	if err != nil {
		return nil, fault.NotRun(err)
	}
	m.settleRoots(ctx, l, x)
	return l.Exchange(ctx, x)
}

func (m *member) takeTurn() (before <-chan struct{}, done func()) {
	turn := make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	before, m.lastTurn = m.lastTurn, turn
	return before, sync.OnceFunc(func() {
		if before == nil || wait.IsClosed(before) {
			close(turn)
			return
		}
		go func() { // If this request was cancelled in the queue, the next must still wait for the earlier ones.
			<-before
			close(turn)
		}()
	})
}

// wrapError adds the member's name to an error. It drops the wrapped cause, which a bridge would otherwise show without that name.
func (m *member) wrapError(err error) error { return fault.Describe(err).Within(m.Name) }

// warn reports a warning, unless it is the same as the member's previous one.
func (m *member) warn(line string) {
	m.mu.Lock()
	isNews := line != m.lastWarned
	m.lastWarned = line
	m.mu.Unlock()
	if isNews && m.life.Err() == nil {
		m.group.Warn(line)
	}
}
