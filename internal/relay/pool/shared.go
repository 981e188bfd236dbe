package pool

import (
	"context"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Era is the protocol era of the hosts that share a connection. The server's era may differ.
type Era int

// The eras.
const (
	Modern Era = iota
	Legacy
)

func (e Era) other() Era { return 1 - e }

func eraOf(server *Opened) Era {
	if server.Server().Modern() {
		return Modern
	}
	return Legacy
}

// Shared returns the shared connection for the hosts of an era, and starts opening it if necessary. If adjust is
// not nil, it can change the options of a new connection.
func (p *Pool) Shared(hosts Era, adjust func(*mcpconn.Options)) *Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.sharedOrNew(hosts, adjust)
	c.onlyChecked = false
	return c
}

// Current returns the shared connection for the hosts of an era, or nil. Unlike Shared, it never opens one.
func (p *Pool) Current(hosts Era) *Connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shared[hosts]
}

func (p *Pool) sharedOrNew(hosts Era, adjust func(*mcpconn.Options)) *Connection {
	if p.OneConnection {
		hosts = Modern
	}
	if !p.shared[hosts].isWorthKeeping() {
		other := p.shared[hosts.other()]
		p.shared[hosts] = p.open(p.life, func(life context.Context, c *Connection) (*Opened, error) {
			connect := func() (*Opened, error) { return p.connect(life, c, p.sharedOptions(c, hosts, adjust)) }
			return p.connectOrJoin(life, hosts, other, connect)
		})
		p.shared[hosts].onlyChecked = true
	}
	return p.shared[hosts]
}

// connectOrJoin opens a connection for the hosts of one era, or reuses other, the connection of the other era's hosts.
// It reuses other if a new connection would speak the same era, or if a second server process cannot be started.
func (p *Pool) connectOrJoin(life context.Context, hosts Era, other *Connection, connect func() (*Opened, error)) (*Opened, error) {
	if other == nil {
		return connect()
	}
	theirs, err := other.Wait(life)
	switch {
	case err != nil:
		return connect()
	case eraOf(theirs) == hosts: // The other hosts' era was tried first, so the server speaks only ours.
		return p.join(other, theirs), nil
	case p.retireIfOnlyChecked(other):
		<-other.closed
		return connect()
	}
	ours, err := connect()
	if err == nil && eraOf(ours) != eraOf(theirs) || err != nil && !p.startsProcesses() {
		return ours, err
	}
	if err == nil {
		ours.Close()
	}
	return p.join(other, theirs), nil
}

func (p *Pool) join(c *Connection, server *Opened) *Opened {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.onlyChecked = false
	return server
}

func (p *Pool) retireIfOnlyChecked(c *Connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	retires := c.onlyChecked && p.shared[Modern] == c && p.startsProcesses()
	if retires {
		p.retire(c)
	}
	return retires
}

func (p *Pool) sharedOptions(c *Connection, hosts Era, adjust func(*mcpconn.Options)) mcpconn.Options {
	opts := p.Conn
	opts.Bridge.Shared, opts.Bridge.PreferLegacy = !p.OneHost, hosts == Legacy
	// The callers are not known yet, so declare every capability. Each question is later checked against its own caller's capabilities.
	opts.Capabilities = rawjson.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)
	opts.Handler = mcpconn.Handler{Answer: p.answerForNobody}
	// Restart automatically for a proxy, whose callers cannot restart the server as a stdio host or a session's owner can.
	opts.Bridge.RestartWhenNeeded = !p.OneHost && !p.OneConnection
	if p.KeepsToOneProcess() {
		opts.Bridge.Takeover = c.takeover
	}
	if adjust != nil {
		adjust(&opts)
	}
	return opts
}

// answerForNobody handles a question that cannot be attributed to exactly one caller. It answers with the configured roots, or refuses.
func (p *Pool) answerForNobody(_ context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
	if question.Method == mcp.ListRoots && p.Roots != nil {
		return p.Roots, nil
	}
	p.Log.Debug("refused a server request that belongs to no single call", "method", question.Method)
	return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the bridge cannot tell which of its calls this request belongs to")
}
