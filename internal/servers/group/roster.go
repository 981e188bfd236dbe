package group

import (
	"context"
	"slices"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/wire/mcp"
)

// rosterInterval is how often Options.Roster is polled, since nothing signals an edit to a file.
const rosterInterval = 400 * time.Millisecond

// A roster is the members of one connection at one time.
type roster struct {
	revision int
	members  []*member
	byLabel  map[string]*member
}

func (c *connection) members() []*member { return c.roster.Load().members }

// membersFor returns the members to which a request may be routed.
func (c *connection) membersFor(x relay.Exchange) []*member { return inScope(x, c.members()) }

func inScope(x relay.Exchange, members []*member) []*member {
	isOut := func(m *member) bool { return !x.Origin.MayReach(m.Name) }
	if !slices.ContainsFunc(members, isOut) {
		return members
	}
	return slices.DeleteFunc(slices.Clone(members), isOut)
}

// admitted returns the named members that are in the request's scope. If the scope excludes them all, it marks
// the request as denied in the access log.
func admitted(ctx context.Context, x relay.Exchange, named ...*member) []*member {
	members := inScope(x, named)
	if notes := access.NotesOf(ctx); len(members) == 0 && len(named) > 0 {
		notes.Member(named[0].Name)
		notes.Deny()
	}
	return members
}

func (c *connection) labelled(label string) *member { return c.roster.Load().byLabel[label] }

// retired returns the members that an edit has replaced or removed, and that still have work.
func (c *connection) retired() (members []*member) {
	c.retiring.Range(func(m, _ any) bool {
		members = append(members, m.(*member))
		return true
	})
	return members
}

func (c *connection) followRoster() {
	for wait.For(c.life, rosterInterval) == nil {
		c.noticeEdits()
		if hello := c.hello.Load(); hello != nil && (!mcp.IsModern(hello) || len(c.listeners.snapshot()) > 0) { // A legacy client always listens.
			c.attach(c.life, 0)
		}
	}
}

// attach connects to the members that other clients are using, so that this connection receives their change
// notifications too. It waits up to listWait for the connections.
func (c *connection) attach(ctx context.Context, listWait time.Duration) {
	var attaching []*member
	for _, m := range c.members() {
		if m.beginAttaching() {
			attaching = append(attaching, m)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, listWait)
	defer cancel()
	for _, m := range attaching {
		_, _ = m.connect(ctx, true) // A failure is reported by later calls, and a late member keeps connecting in the background.
	}
}

// beginAttaching starts connecting if other clients are using the member and it is not attached yet, and reports
// whether it did. It uses m.isInUse instead of m.IsInUse, because each roster update supplies a newer function.
func (m *member) beginAttaching() bool {
	r := m.current()
	m.mu.Lock()
	isAttached := m.called && r != nil && !r.FailedLongerAgoThan(recheckAfter)
	m.mu.Unlock()
	if isInUse := *m.isInUse.Load(); isAttached || !isInUse() {
		return false
	}
	m.begin(true)
	return true
}

// noticeEdits updates the roster, and notifies the client if the members changed. Besides the poll, each listing
// for a host calls it, so that a listing right after a config edit sees the edit.
func (c *connection) noticeEdits() {
	if c.updateRoster() {
		for _, method := range []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged} {
			c.announce(method)
		}
	}
}

// updateRoster applies the current configuration, and keeps the members whose entries are unchanged. It reports
// whether the list of members changed.
func (c *connection) updateRoster() (changed bool) {
	c.updating.Lock()
	defer c.updating.Unlock()
	old := c.roster.Load()
	wanted, revision := c.Roster()
	if old.byLabel != nil && revision == old.revision {
		return false
	}
	next := &roster{revision: revision, byLabel: map[string]*member{}}
	for _, description := range wanted {
		m := old.byLabel[labelOf(description.Name)]
		if m != nil && m.Version == description.Version {
			m.retryIfLoginWasNeeded()
		} else {
			m = c.newMember(description, m)
		}
		m.isInUse.Store(&description.IsInUse)
		next.members, next.byLabel[m.label] = append(next.members, m), m
	}
	c.roster.Store(next)
	c.listings.Add(1)
	for _, m := range old.members {
		if next.byLabel[m.label] != m {
			m.retire()
		}
	}
	return !slices.Equal(old.members, next.members)
}
