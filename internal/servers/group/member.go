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
	// failureMemory is how long a failure to start is repeated before there is another try.
	failureMemory = 500 * time.Millisecond
	// unusedTime is how long a member that was started only to be listed waits for a call.
	unusedTime = 30 * time.Second
)

var (
	errRetired = errors.New("its entry has changed; try again")
	errUnused  = errors.New("it was stopped, since nothing had called it")
)

// A member is one server of one connection. It is safe for concurrent use.
type member struct {
	Member
	naming
	label string
	// serial tells the member from those that it replaces, which may still be asking something.
	serial string
	group  *connection
	life   context.Context
	end    context.CancelCauseFunc
	// taskTag begins the ids of its tasks. It is the label, unless a member that this one replaces may still use that.
	taskTag string
	// work has its calls, tasks and questions, all of which pass through tracked. Fetching counts the lists under way.
	work     *ledger.Ledger
	tracked  relay.Upstream
	fetching wait.Count
	lists    [4]list
	isInUse  atomic.Pointer[func() bool]
	roots    rootsQuestion

	// mu guards what follows, and the lists.
	mu sync.Mutex
	// run is the latest, or one of the member that this one replaces, which is then not current.
	run        *run
	isCurrent  bool
	called     bool
	lastTurn   <-chan struct{}
	lastWarned string
	// startDue is when listings stop waiting for the member to start. It holds for them all, until it has started.
	startDue time.Time
}

// A run lasts from when a member begins to be started until its processes are gone.
type run struct {
	*wait.Attempt[*memberConn]
	hello  *jsonrpc.Message
	stop   context.CancelCauseFunc
	closed chan struct{}
}

// newMember starts nothing. Previous is the member that it replaces, if any.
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
	// The old server may hold a lock or a port, but work that it is still at must not hold up the new one.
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

// connect returns the member's connection, and starts it if need be. ForCall keeps it running from then on.
func (m *member) connect(ctx context.Context, forCall bool) (*memberConn, error) {
	return m.begin(forCall).Wait(ctx)
}

// begin is connect that does not wait.
func (m *member) begin(forCall bool) *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	hello := m.group.hello.Load()
	if !m.isCurrent || m.run.FailedBefore(failureMemory) || forCall && m.run.hello != hello {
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
	// A group within this one stops its own members.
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

// exchange passes a request on. The scope was for this group, and does not speak of the members of one within it.
func (m *member) exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	x.Origin = x.Origin.Within(caller.Scope{})
	return m.tracked.Exchange(ctx, x)
}

// send sends a request once those before it have been sent. Requests for other members do not wait for that.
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
		go func() { // A request that was cancelled in the queue does not let the next one jump it.
			<-before
			close(turn)
		}()
	})
}

// blame keeps all of a failure but its cause, which a bridge would show without the member's name.
func (m *member) blame(err error) error { return fault.Describe(err).Within(m.Name) }

// warn says each thing once, however often it is found.
func (m *member) warn(line string) {
	m.mu.Lock()
	isNews := line != m.lastWarned
	m.lastWarned = line
	m.mu.Unlock()
	if isNews && m.life.Err() == nil {
		m.group.Warn(line)
	}
}
