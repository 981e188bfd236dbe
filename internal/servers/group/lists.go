package group

// This file caches each member's lists and refreshes them.

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// defaultListWait is how long a listing waits for a member. Some hosts give a server only ten seconds.
	defaultListWait = 5 * time.Second
	// nestedListWait is the extra wait for each level of nested groups, since each nested group waits for its own members.
	nestedListWait = 500 * time.Millisecond
	// recheckAfter is the age at which a listing refetches a cached list. Even a server that claims to announce changes may be unable to.
	recheckAfter = 30 * time.Second
	// recheckWait is how long a listing waits for that refetch. It is short because the cached list is a fallback.
	recheckWait = time.Second
	// maxList limits one list of one member, in bytes, so that a single member cannot make the merged list too large for a host.
	maxList = 16 << 20
)

// A list is the cache state of one of a member's lists. The member's mu guards every field except List and loading.
type list struct {
	mcp.List
	loading sync.Once
	known   *indexed
	// fetch is the most recent fetch. It starts only after the previous one has finished.
	fetch *fetch
	// missed is set if the last listing had to leave this list out. announced is set from a change notification until the next listing.
	missed, announced bool
}

// A fetch is one attempt to get a list from a member.
type fetch struct {
	*wait.Attempt[*indexed]
	created time.Time
	isFirst bool
	// due is the deadline after which listings stop waiting for the fetch.
	due time.Time
	// begun is set just before the request is sent. After that, a change needs a new fetch. The member's mu guards begun and due.
	begun bool
}

// An indexed is a Listing with an index by name. It is not modified once it is shared.
type indexed struct {
	Listing
	// byName returns the tools or prompts, by the names that they are offered under.
	byName func() map[string]rawjson.Value
}

func (m *member) index(listing Listing) *indexed {
	return &indexed{listing, sync.OnceValue(func() map[string]rawjson.Value {
		items := make(map[string]rawjson.Value, len(listing.Items))
		for _, item := range listing.Items {
			items[m.offered(item.Get("name").Text())] = item
		}
		return items
	})}
}

// list returns the cache state of a list. The first call loads the list from the disk cache.
func (m *member) list(kind mcp.List) *list {
	lists := mcp.Lists()
	l := &m.lists[slices.Index(lists[:], kind)]
	l.loading.Do(func() {
		if listing, found := m.stored(kind); found {
			m.mu.Lock()
			defer m.mu.Unlock()
			l.known = m.index(listing)
		}
	})
	return l
}

// stored loads a list from the disk cache. If the cached capabilities show that the member has no such list, it
// returns an empty one without reading a file.
func (m *member) stored(kind mcp.List) (Listing, bool) {
	if m.group.Live {
		return Listing{}, false
	}
	if kind == mcp.Tools() {
		return m.Stored(kind, m.group.capabilities())
	}
	if tools := m.known(mcp.Tools()); tools != nil && !tools.Capabilities.Get(kind.Capability).Present() {
		return Listing{Expired: tools.Expired}, true
	}
	return m.Stored(kind, m.group.capabilities())
}

// known returns the cached list, or nil. It does not start the member.
func (m *member) known(kind mcp.List) *indexed {
	l := m.list(kind)
	m.mu.Lock()
	defer m.mu.Unlock()
	return l.known
}

// want starts fetching a list in the background, unless the cached list is fresh enough.
func (m *member) want(kind mcp.List) {
	l := m.list(kind)
	running, isRunning := m.running()
	isGroup := isRunning && catalog.IsGroup(running.conn)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch f := l.fetch; {
	case f == nil:
		if l.known == nil || l.known.Expired {
			if m.startDue.IsZero() {
				m.startDue = time.Now().Add(m.listWait())
			}
			m.refresh(l, 0)
			l.fetch.due = m.startDue
		}
	case f.isFirst && f.due.IsZero() && l.known == nil && !wait.IsClosed(f.Done()): // Startup began this fetch without a deadline.
		f.due = time.Now().Add(m.listWait())
	case f.FailedLongerAgoThan(recheckAfter):
		m.refresh(l, 0)
	case !wait.IsClosed(f.Done()) || l.known == nil:
	case isGroup: // A nested group is in this process and has its own cache, so always ask it.
		m.refresh(l, m.listWait())
	case time.Since(f.created) > recheckAfter && (isRunning || kind == mcp.Tools() && len(l.known.Items) == 0):
		m.refresh(l, recheckWait)
	}
}

// isAwaited reports whether a list is not cached yet and a listing would still wait for it.
func (m *member) isAwaited(kind mcp.List) bool {
	l := m.list(kind)
	m.mu.Lock()
	defer m.mu.Unlock()
	return l.known == nil && (l.fetch == nil || !wait.IsClosed(l.fetch.Done()) && time.Now().Before(l.fetch.due))
}

// listWait is how long a listing waits for the member.
func (m *member) listWait() time.Duration {
	listWait := m.group.ListWait
	if listWait == 0 || m.group.ForHosts {
		listWait = defaultListWait
	}
	return listWait + time.Duration(m.Depth)*nestedListWait
}

// await waits for the fetch that want started, and returns the list. If the fetch is late or fails, it returns the cached list, or nil.
func (m *member) await(ctx context.Context, kind mcp.List) *indexed {
	l := m.list(kind)
	m.mu.Lock()
	f, due := l.fetch, time.Time{}
	if f != nil {
		due = f.due
	}
	m.mu.Unlock()
	isLate := f != nil && !f.endsBy(ctx, due)

	m.mu.Lock()
	known := l.known
	l.missed, l.announced = known == nil, false
	m.mu.Unlock()
	if known == nil && isLate && !due.IsZero() && ctx.Err() == nil {
		m.warnOfLateness()
	}
	return known
}

func (f *fetch) endsBy(ctx context.Context, due time.Time) bool {
	if !wait.IsClosed(f.Done()) {
		ctx, cancel := context.WithDeadline(ctx, due)
		defer cancel()
		_, _ = f.Wait(ctx) // runFetch reports any failure.
	}
	return wait.IsClosed(f.Done())
}

func (m *member) warnOfLateness() {
	advice := "it will be added once it answers"
	if !m.group.ForHosts {
		advice = "wait longer with " + m.group.client.NameSetting("ConnectTimeout")
	}
	m.warn(fmt.Sprintf("%s is left out, since it did not answer within %s; %s", m.Name, units.FormatDuration(m.listWait()), advice))
}

// live starts the member if necessary and returns its list, without a listing's deadline. If the cached list
// lacks name, live fetches it again, because the notification for a new item may not have arrived yet.
func (m *member) live(ctx context.Context, kind mcp.List, name string) (*indexed, error) {
	l, asked := m.list(kind), time.Now()
	if _, err := m.connect(ctx, true); err != nil {
		return nil, err
	}
	m.mu.Lock()
	isListed := l.known != nil && l.known.byName()[name] != nil
	if l.fetch.FailedLongerAgoThan(failureCacheTime) || !isListed && l.fetch.created.Before(asked) {
		m.refresh(l, 0)
	}
	f := l.fetch
	m.mu.Unlock()
	return f.Wait(ctx)
}

// lookUp returns a listing that holds only the item that the group offers as lookup.Name. The listing is empty if there is no such item.
func (m *member) lookUp(ctx context.Context, x relay.Exchange, kind mcp.List, lookup mcp.Lookup, own string) (Listing, error) {
	if lookup.Freshness == mcp.Recent && m.Depth == 0 {
		live, err := m.live(ctx, kind, lookup.Name)
		if err != nil {
			return Listing{}, err
		}
		return live.with(live.byName()[lookup.Name]), nil
	}
	lookup.Name = own
	item, err := catalog.Find(ctx, relay.Func(m.exchange), x, kind, lookup) // The item is already in the client's era.
	if jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound) {
		return Listing{}, nil
	}
	return Listing{}.with(item), err
}

func (l Listing) with(only rawjson.Value) Listing {
	if l.Items = nil; only != nil {
		l.Items = []rawjson.Value{only}
	}
	return l
}

// refreshAll refetches all lists. It is called when the member has started.
func (m *member) refreshAll() {
	for _, kind := range mcp.Lists() {
		l := m.list(kind)
		m.mu.Lock()
		m.startDue = time.Time{}
		m.refresh(l, 0)
		m.mu.Unlock()
	}
}

func (m *member) retryIfLoginWasNeeded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isCurrent && wait.IsClosed(m.run.Done()) {
		if _, err := m.run.Wait(m.life); err != nil && fault.KindOf(err) == fault.Auth {
			m.isCurrent = false
			m.refresh(&m.lists[0], 0) // Once it has started, all its lists are fetched.
		}
	}
}

// listChanged handles a member's list_changed notification: it refetches the list and notifies the client. The
// next listing waits for the new list.
func (m *member) listChanged(notice *jsonrpc.Message) {
	m.mu.Lock()
	for i := range m.lists {
		if l := &m.lists[i]; l.Changed() == notice.Method {
			l.announced = true
			m.refresh(l, m.listWait())
		}
	}
	m.mu.Unlock()
	m.group.announce(notice.Method)
}

// refresh makes sure that a fetch begins after this call, and reuses one that has not begun yet. Listings wait
// up to listWait for it. m.mu must be held.
func (m *member) refresh(l *list, listWait time.Duration) {
	if previous := l.fetch; previous == nil || previous.begun {
		f := &fetch{Attempt: wait.NewAttempt[*indexed](), created: time.Now(), isFirst: previous == nil}
		l.fetch = f
		m.fetching.Begin()
		m.group.spawn(func() {
			defer m.fetching.End()
			if previous != nil {
				<-previous.Done()
			}
			m.runFetch(l, f)
		})
	}
	if listWait > 0 && l.fetch.due.IsZero() {
		l.fetch.due = time.Now().Add(listWait)
	}
}

func (m *member) runFetch(l *list, f *fetch) {
	running, err := m.connectToList(m.life)
	m.mu.Lock()
	f.begun = true
	matters := m.group.ForHosts || !f.due.IsZero() // A command is not warned about lists that it did not ask for.
	m.mu.Unlock()
	var fresh *indexed
	if err == nil {
		fresh, err = m.ask(m.life, running, l.List)
	}
	if err != nil {
		if matters {
			m.warn(m.wrapError(err).Error())
		}
		f.Finish(nil, err)
		return
	}
	isNews := m.replace(m.list(l.List), fresh)
	if f.Finish(fresh, nil); isNews {
		m.group.announce(l.Changed())
	}
}

// connectToList connects to the member in order to list it. It limits concurrent starts, so that a large group
// does not start all its members at once.
func (m *member) connectToList(ctx context.Context) (*memberConn, error) {
	if r := m.current(); r != nil && !r.FailedLongerAgoThan(failureCacheTime) {
		return r.Wait(ctx)
	}
	if err := m.group.starting.Acquire(ctx); err != nil {
		return nil, err
	}
	defer m.group.starting.Release()
	return m.connect(ctx, false)
}

// ask fetches a list from the member and stores it. It skips a list that the member's capabilities do not
// declare, except for tools, which some servers offer without declaring them.
func (m *member) ask(ctx context.Context, running *memberConn, kind mcp.List) (*indexed, error) {
	server := running.conn.Server()
	listing := Listing{Protocol: server.Version, Capabilities: server.Capabilities, Instructions: server.Instructions}
	if kind != mcp.Tools() && !server.Offers(kind.Capability) {
		return m.index(listing), nil
	}
	limit := running.server.ListTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fault.Timeout.Errorf("its %s were not listed within %s", kind.Name, units.FormatDuration(limit)))
	defer cancel()
	fetched, err := running.conn.List(catalog.WithGapReporter(ctx, func(gap string) { listing.Gaps = append(listing.Gaps, gap) }), kind)
	if err != nil && (server.Offers(kind.Capability) || fault.KindOf(err) != fault.RPC) {
		return nil, err
	}
	if sizeOf(fetched.Items) > maxList {
		return nil, errListTooLarge(kind)
	}
	running.server.Store(kind.Name, m.group.capabilities(), server, fetched)
	listing.Items = fetched.Items
	return m.index(listing), nil
}

func errListTooLarge(kind mcp.List) error {
	return fault.Protocol.Errorf("its list of %s is over %s, which is the limit for a member", kind.Name, units.FormatSize(maxList))
}

func sizeOf(items []rawjson.Value) (size int) {
	for _, item := range items {
		size += len(item)
	}
	return size
}

// replace caches a newly fetched list, and reports whether the client needs a list_changed notification.
func (m *member) replace(l *list, fresh *indexed) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := l.known
	l.known = fresh
	m.group.listings.Add(1)
	differs := old == nil && l.missed && len(fresh.Items) > 0 ||
		old != nil && !slices.EqualFunc(old.Items, fresh.Items, func(a, b rawjson.Value) bool { return bytes.Equal(a, b) })
	isNews := differs && !l.announced
	l.announced = l.announced || differs
	return isNews
}
