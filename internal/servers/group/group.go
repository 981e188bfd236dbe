// Package group offers many servers as one.
//
// Each connection to a group has its own connections to the members, and uses its client's protocol era with them. A
// legacy host's handshake and messages reach a legacy member unchanged. The group only routes and renames; rules
// belong in package gate. The gate in front of a group limits the routing by setting the scope in a request's origin.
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
	// Roster returns the current members. The revision changes whenever the members or their logins may have changed.
	Roster func() (members []Member, revision int)
	// MaxName is the length of the longest name that is offered. Zero means DefaultMaxName.
	MaxName int
	// ListWait, if set, is how long a command's listing waits for a member. It is ignored if ForHosts is set.
	ListWait time.Duration
	// ForHosts is set if the clients are the hosts of a bridge, and not one of mcpq's own commands.
	ForHosts bool
	// Live fetches every list from its server, and ignores the lists cached on disk.
	Live bool
	// Transient is set if any member's tasks end with the connection.
	Transient bool
	Warn      func(string)
}

// A Member describes one server of a group, and how to connect to it.
type Member struct {
	Name, Prefix string
	// Version changes when the member's entry does.
	Version string
	// Depth is how many levels of nested groups the member may contain. It is zero for a real server.
	Depth int
	// Stored returns the list that is cached on disk for a client with these capabilities. It does not start the server.
	Stored func(list mcp.List, capabilities rawjson.Value) (Listing, bool)
	// IsInUse reports whether other clients are using the server in a background session. Its lists may then change
	// without a call from this group.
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

// A Listing is one of a member's lists, with the details from the member's handshake.
type Listing struct {
	Items                      []rawjson.Value
	Protocol                   string
	Capabilities, Instructions rawjson.Value
	// Expired marks a stale list, which is used only if the server cannot be asked.
	Expired bool
	// Gaps explains which servers are missing from the list, if the member is itself a group.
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
	// starting is a semaphore that limits how many members are being started just to fetch their lists.
	starting wait.Lock

	// hello is the client's initialize or server/discover request. The handshake with each member is based on it.
	hello atomic.Pointer[jsonrpc.Message]
	// updating must be held to replace roster. A stored roster is never modified.
	updating sync.Mutex
	roster   atomic.Pointer[roster]
	// bySerial maps a serial to its *member, for every member that has not ended.
	bySerial sync.Map
	serials  atomic.Int64
	// retiring is the set of members that have left the roster but have not ended yet.
	retiring sync.Map

	legacy    legacyClient
	listeners listeners
	uriOwners uriOwners

	// claimsMu guards claims. The listings counter goes up when a list or the roster is replaced, which makes currentClaims rebuild claims.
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

// spawn runs work on a goroutine that Close waits for. The work must return promptly once c.life ends.
func (c *connection) spawn(work func()) {
	c.background.Begin()
	go func() {
		defer c.background.End()
		work()
	}()
}

// Close stops all members concurrently, and waits for their processes to exit.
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

// respond returns a result that the group produced itself.
func (c *connection) respond(x relay.Exchange, result rawjson.Value) (*jsonrpc.Message, error) {
	if mcp.IsModern(x.Request) {
		result = mcp.Completed(x.Request.Method, result, c.info())
	}
	return relay.Respond(x.Request, result, nil)
}

// refuse returns err as a JSON-RPC error response, as a server would. A Go error would instead mean that no response was obtained.
func refuse(x relay.Exchange, err error) (*jsonrpc.Message, error) {
	return jsonrpc.NewResponse(x.Request.ID, nil, err), nil
}
