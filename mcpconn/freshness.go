package mcpconn

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file keeps cached lists from going stale. It answers a lookup of one tool from the last list as long as that list
// cannot have changed. It also detects the changes that were missed while the server's notifications could not arrive.

// exchangeList sends a list request. The request may be a lookup, which asks for only one item; see mcp.Lookup.
func (c *Conn) exchangeList(ctx context.Context, x Exchange, list mcp.List) (answer *jsonrpc.Message, err error) {
	lookup := mcp.LookupIn(x.Request.Params)
	if lookup.Name != "" && !c.takesLookups() {
		if tool := c.tools.unchanged(lookup.Name); tool != nil && list == mcp.Tools() && lookup.Freshness != mcp.Live && c.receivesEveryChange() {
			return jsonrpc.NewResponse(x.Request.ID, rawjson.NewObject().With(list.Member, rawjson.ArrayOf(tool)), nil), nil
		}
		x.Request = x.Request.WithParams(mcp.WithoutLookup(x.Request.Params))
	}
	if list == mcp.Tools() {
		answer, err = c.exchangeAndLearn(ctx, x, c.tools)
	} else {
		answer, err = c.deliver(ctx, x)
	}
	if err == nil && answer.Result != nil && lookup.Name == "" && c.opts.Bridge.carriesHosts() && x.Request.Params.Get("cursor") == nil {
		c.listed.note(list, x.Request.Params, answer.Result)
	}
	return answer, err
}

// takesLookups reports whether the server understands lookups, which is the case only if it is mcpq itself.
func (c *Conn) takesLookups() bool {
	endpoint, _ := c.target.(Endpoint) // For any other kind of target, IsSession stays false.
	return endpoint.IsSession || c.Stateful() != nil || c.Server().Info.Get("name").Is(mcp.GroupName)
}

// receivesEveryChange reports whether a tools/list_changed notification is certain to arrive. That needs a pipe, which loses no
// notification and delivers it before later answers. It also needs a legacy server, because a modern one notifies only its subscribers.
func (c *Conn) receivesEveryChange() bool {
	switch c.target.(type) {
	case Command, Pipe:
		server := c.Server()
		return c.Err() == nil && c.life.Err() == nil && !server.Modern() && server.Capabilities.Get("tools", "listChanged").True()
	default:
		return false
	}
}

// listedLists remembers the first page of each list that a host was last given. It is safe for concurrent use.
type listedLists struct {
	mu    sync.Mutex
	pages map[mcp.List]listedPage
	// isChecking is set while a goroutine compares the pages with the server's current lists. isDue is set if another check is needed.
	isChecking, isDue bool
}

type listedPage struct {
	params rawjson.Value
	// digest is zero if there were more pages.
	digest [sha256.Size]byte
}

func digestOf(list mcp.List, page rawjson.Value) (digest [sha256.Size]byte) {
	if page.Get("nextCursor").Text() != "" {
		return digest
	}
	return sha256.Sum256(page.Get(list.Member))
}

func (l *listedLists) note(list mcp.List, params, page rawjson.Value) {
	listed := listedPage{mcp.WithoutMeta(params, mcp.MetaProgressToken), digestOf(list, page)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pages == nil {
		l.pages = map[mcp.List]listedPage{}
	}
	l.pages[list] = listed
}

// takeDue returns the pages to compare, or nil once no check is due.
func (l *listedLists) takeDue() map[mcp.List]listedPage {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isChecking, l.isDue = l.isDue, false; !l.isChecking {
		return nil
	}
	return maps.Clone(l.pages)
}

// recheckLists starts a background check for changed lists. It is called after a period in which notifications could not arrive.
func (c *Conn) recheckLists() {
	l := &c.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isDue = l.pages != nil; l.isDue && !l.isChecking {
		l.isChecking = true
		go c.announceMissedChanges()
	}
}

// announceMissedChanges fetches the lists again, and announces those that differ or have several
// pages. It backs off between checks, in case the server's stream keeps breaking.
func (c *Conn) announceMissedChanges() {
	const slowdown = 15
	for attempt, pages := 0, c.listed.takeDue(); pages != nil; attempt, pages = attempt+1, c.listed.takeDue() {
		for list, last := range pages {
			if !c.Server().Capabilities.Get(list.Capability, "listChanged").True() {
				continue
			}
			answer, err := c.deliver(c.life, Exchange{Request: jsonrpc.NewRequest(c.NewID(), list.Method, last.params), Origin: caller.Operator()})
			// After a failure, the connection's next recovery checks again.
			if err == nil && answer.Result != nil && (last.digest == [sha256.Size]byte{} || last.digest != digestOf(list, answer.Result)) {
				c.Announce(list.Changed())
			}
		}
		if wait.For(c.life, max(slowdown*wait.Backoff(attempt), 3*time.Second)) != nil {
			return
		}
	}
}

// Announce tells the connection's clients that lists have changed, as if the server had sent these notifications.
func (c *Conn) Announce(methods ...string) {
	for _, method := range methods {
		notice := jsonrpc.NewNotification(method, nil)
		if c.Server().Modern() {
			c.ForgetTools()
			c.streams.send(notice)
		} else {
			c.dispatch(nil, nil, notice)
		}
	}
}

// listStreams maps the outlet of each acknowledged subscriptions/listen stream to the request that opened the stream.
type listStreams struct{ all sync.Map }

func (s *listStreams) send(notice *jsonrpc.Message) {
	s.all.Range(func(related, opened any) bool {
		request := opened.(*jsonrpc.Message)
		if filter, err := mcp.FilterOf(request.Params); err == nil && filter.Accepts(notice) {
			related.(wait.Outlet[*jsonrpc.Message]).Send(mcp.OnSubscription(request.ID, notice))
		}
		return true
	})
}
