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

// rosterInterval is how often the roster is asked for, since nothing signals an edit to a file.
const rosterInterval = 400 * time.Millisecond

// A roster is the members of one connection at one time.
type roster struct {
	revision int
	members  []*member
	byLabel  map[string]*member
}

func (c *connection) members() []*member { return c.roster.Load().members }

// membersFor returns those to which a request may be routed.
func (c *connection) membersFor(x relay.Exchange) []*member { return inScope(x, c.members()) }

func inScope(x relay.Exchange, members []*member) []*member {
	isOut := func(m *member) bool { return !x.Origin.MayReach(m.Name) }
	if !slices.ContainsFunc(members, isOut) {
		return members
	}
	return slices.DeleteFunc(slices.Clone(members), isOut)
}

// admitted is inScope for the members that a request names, and notes the refusal if that leaves none.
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

// attach connects to the members that others are using, so that their changes are heard here too.
// It waits for that for up to patience.
func (c *connection) attach(ctx context.Context, patience time.Duration) {
	var attaching []*member
	for _, m := range c.members() {
		if m.beginAttaching() {
			attaching = append(attaching, m)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, m := range attaching {
		_, _ = m.connect(ctx, true) // One that has failed says so to its own calls, and one that is late joins when it can.
	}
}

// beginAttaching reports whether it has begun to connect. The roster has the latest word on whether the member is in use.
func (m *member) beginAttaching() bool {
	r := m.current()
	m.mu.Lock()
	isAttached := m.called && r != nil && !r.FailedBefore(recheckAfter)
	m.mu.Unlock()
	if isInUse := *m.isInUse.Load(); isAttached || !isInUse() {
		return false
	}
	m.begin(true)
	return true
}

// noticeEdits is also called for each listing, so that a command that follows an edit finds it in effect.
func (c *connection) noticeEdits() {
	if c.updateRoster() {
		for _, method := range []string{mcp.ToolsChanged, mcp.PromptsChanged, mcp.ResourcesChanged} {
			c.announce(method)
		}
	}
}

// updateRoster leaves alone the members whose entries are as they were, and
// reports whether there is any other.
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
