// Package group offers many servers as one.
//
// Each connection to a group has members of its own, and speaks to them as its
// client speaks to it: a legacy host's handshake and messages reach a legacy
// member as they are. The group routes and renames, and does nothing else: it knows no rule.
// The gate in front of it limits its routing with the scope of a request's origin.
package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Options describe a group. Roster and Warn are required.
type Options struct {
	Name, Version string
	// Roster returns the members as they are now. The revision changes when they, or their logins, may have.
	Roster func() (members []Member, revision int)
	// MaxName is the length of the longest name that is offered. Zero means DefaultMaxName.
	MaxName int
	// Patience, if set, is how long a command's listing waits for a member. A host's never waits longer than usual.
	Patience time.Duration
	// ForHosts is set if the clients are the hosts of a bridge, and not one of mcpq's own commands.
	ForHosts bool
	// Live has every list come from its server.
	Live bool
	// Transient is set if any member's tasks end with the connection.
	Transient bool
	Warn      func(string)
}

// A Member is a server as a group is told of it.
type Member struct {
	Name, Prefix string
	// Version changes when the member's entry does.
	Version string
	// Depth is how many levels of groups the member may have within it.
	Depth int
	// Stored returns a list that was kept for a client with these capabilities, without starting anything.
	Stored func(list mcp.List, capabilities rawjson.Value) (Listing, bool)
	// IsInUse reports a server that others are using in a session, where its lists may change without a call from here.
	IsInUse func() bool
	Open    func(context.Context) (Dialer, error)
}

// A Dialer is a member that is ready to connect to.
type Dialer struct {
	Target  mcpconn.Target
	Options mcpconn.Options
	// ListTimeout bounds the fetching of a list. Timeout, if set, bounds each request.
	ListTimeout, Timeout time.Duration
	Store                func(list string, capabilities rawjson.Value, _ mcpconn.ServerDetails, _ mcpconn.Listing)
	Close                func()
}

// A Listing is one of a member's lists, with what the member said of itself.
type Listing struct {
	Items                      []rawjson.Value
	Protocol                   string
	Capabilities, Instructions rawjson.Value
	// Expired is set if it is to be used only when the server cannot be asked.
	Expired bool
	// Gaps says which servers are missing from it, if the member is a group.
	Gaps []string
}

// Target returns the group as a server to connect to. The server of each connection is a catalog.Catalog.
func Target(opts Options) mcpconn.Target {
	return mcpconn.Stateful{Name: opts.Name, Transient: opts.Transient, Open: func(client mcpconn.Options, notify func(*jsonrpc.Message)) mcpconn.StatefulServer {
		return newConnection(opts, client, notify)
	}}
}

// A connection is the Upstream of one client of the group. It is safe for concurrent use.
type connection struct {
	Options
	client mcpconn.Options
	life   context.Context
	end    context.CancelCauseFunc
	// background counts the goroutines that close waits for.
	background wait.Count
	// starting has a place for each member that may be starting just to be listed.
	starting wait.Lock

	// hello is the client's initialize or server/discover, with which members are greeted in turn.
	hello atomic.Pointer[jsonrpc.Message]
	// roster is replaced by whoever holds updating, and never modified.
	updating sync.Mutex
	roster   atomic.Pointer[roster]
	// bySerial has every member that has not ended.
	bySerial sync.Map
	serials  atomic.Int64
	// retiring has as its keys those of them that are not in the roster.
	retiring sync.Map

	legacy    legacyClient
	listeners listeners
	uriOwners uriOwners

	// claimsMu guards claims, which is made again once listings has been counted up.
	claimsMu sync.Mutex
	claims   *claims
	listings atomic.Int64
}

func newConnection(opts Options, client mcpconn.Options, notify func(*jsonrpc.Message)) *connection {
	const maxStarting = 32
	c := &connection{Options: opts, client: client, starting: make(wait.Lock, maxStarting)}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.legacy.notify = notify
	c.roster.Store(new(roster))
	c.updateRoster()
	c.spawn(c.followRoster)
	return c
}

// spawn runs work that returns soon after the connection's life has ended.
func (c *connection) spawn(work func()) {
	c.background.Begin()
	go func() {
		defer c.background.End()
		work()
	}()
}

// Close returns when every member's processes are gone. They are stopped together.
func (c *connection) Close() {
	c.end(mcpconn.ErrClosed)
	_ = c.background.AwaitZero(context.Background()) // That context never ends.
}

// Exchange implements relay.Upstream.
func (c *connection) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	if !x.Request.IsRequest() {
		return nil, c.send(ctx, x.Request)
	}
	if list, isList := mcp.ListOf(x.Request.Method); isList {
		return c.list(ctx, x, list)
	}
	switch method := x.Request.Method; {
	case method == mcp.Initialize, method == mcp.Discover:
		return c.greet(ctx, x)
	case method == mcp.CallTool:
		return c.forwardByName(ctx, x, mcp.Tools(), "name")
	case method == mcp.GetPrompt:
		return c.forwardByName(ctx, x, mcp.Prompts(), "name")
	case method == mcp.ReadResource:
		return c.read(ctx, x)
	case method == mcp.Complete && x.Request.Params.Get("ref", "name") != nil:
		return c.forwardByName(ctx, x, mcp.Prompts(), "ref", "name")
	case method == mcp.Complete:
		return c.forwardByURI(ctx, x, "ref", "uri")
	case mcp.IsAboutTask(method):
		return c.forwardByTask(ctx, x)
	case method == mcp.Listen:
		return nil, c.listen(ctx, x)
	case method == mcp.ListSkills:
		return c.listSkills(ctx, x)
	case method == mcp.GetSkill, method == mcp.ReadDirectory:
		return c.serveSkill(ctx, x)
	case method == mcp.ListEvents:
		return c.listEvents(ctx, x)
	case mcp.IsAboutEvent(method):
		return c.forwardByEvent(ctx, x)
	case !mcp.IsModern(x.Request):
		return c.serveLegacy(ctx, x)
	default:
		return refuse(x, jsonrpc.MethodNotFound(method))
	}
}

// respond gives an answer of the group's own.
func (c *connection) respond(x relay.Exchange, result rawjson.Value) (*jsonrpc.Message, error) {
	if mcp.IsModern(x.Request) {
		result = mcp.Completed(x.Request.Method, result, c.info())
	}
	return relay.Respond(x.Request, result, nil)
}

// refuse answers with an error, as any server might. That is no failure to get an answer.
func refuse(x relay.Exchange, err error) (*jsonrpc.Message, error) {
	return jsonrpc.NewResponse(x.Request.ID, nil, err), nil
}
