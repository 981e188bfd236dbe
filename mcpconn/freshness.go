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

// This file keeps what is known of a server's lists true. It answers a lookup from the last list while that
// cannot have changed, and finds the changes that were missed while the server could not announce them.

// exchangeList sends a list request, which may be a lookup.
func (c *Conn) exchangeList(ctx context.Context, x Exchange, list mcp.List) (answer *jsonrpc.Message, err error) {
	lookup := mcp.LookupIn(x.Request.Params)
	if lookup.Name != "" && !c.takesLookups() {
		if tool := c.tools.unchanged(lookup.Name); tool != nil && list == mcp.Tools() && lookup.Freshness != mcp.Live && c.hearsOfEveryChange() {
			return jsonrpc.NewResponse(x.Request.ID, rawjson.NewObject().With(list.Member, rawjson.ArrayOf(tool)), nil), nil
		}
		x.Request = x.Request.WithParams(mcp.WithoutLookup(x.Request.Params))
	}
	if list == mcp.Tools() {
		answer, err = c.exchangeAndLearn(ctx, x, c.tools)
	} else {
		answer, err = c.deliver(ctx, x)
	}
	if err == nil && answer.Result != nil && lookup.Name == "" && c.opts.carriesHosts() && x.Request.Params.Get("cursor") == nil {
		c.listed.note(list, x.Request.Params, answer.Result)
	}
	return answer, err
}

// takesLookups reports a server that is mcpq itself.
func (c *Conn) takesLookups() bool {
	endpoint, _ := c.target.(Endpoint) // Any other target is no session.
	return endpoint.IsSession || c.Stateful() != nil || c.Server().Info.Get("name").Is(mcp.GroupName)
}

// hearsOfEveryChange is true only on a pipe, which loses no notice and keeps it ahead of
// later answers. A modern server announces its changes only to those who listen.
func (c *Conn) hearsOfEveryChange() bool {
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
	// isChecking is set while a goroutine compares them with the server's, and isDue if it is to do so once more.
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

// recheckLists follows a time in which the server's notices could not arrive. It does not wait.
func (c *Conn) recheckLists() {
	l := &c.listed
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isDue = l.pages != nil; l.isDue && !l.isChecking {
		l.isChecking = true
		go c.announceMissedChanges()
	}
}

// announceMissedChanges slows down for a server whose stream ends again and again.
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

// listStreams has each subscriptions/listen request that has been acknowledged, by the outlet to its client.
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
