package mcpconn

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolTraits is what a tool's definition says about how to call it.
type ToolTraits struct {
	Headers     []mcp.ParamHeader
	TaskSupport string // Only the legacy era has it.
}

// traitCatalog remembers the traits of the tools that have passed by in lists, or of the
// kinds of event, which are called for in the same way. It is safe for concurrent use.
type traitCatalog struct {
	list mcp.List
	// loading is held by whoever lists the tools, so that the others wait for that list.
	loading wait.Lock
	// forgotten counts the times that the list has become out of date.
	forgotten atomic.Int64

	mu       sync.Mutex
	traits   map[string]ToolTraits
	complete bool
}

func newTraitCatalog(list mcp.List) *traitCatalog {
	return &traitCatalog{list: list, loading: wait.NewLock(), traits: map[string]ToolTraits{}}
}

func (c *traitCatalog) add(tool rawjson.Value) error {
	headers, err := mcp.ParamHeaders(tool)
	if err != nil {
		headers = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.traits[tool.Get("name").Text()] = ToolTraits{Headers: headers, TaskSupport: mcp.TaskSupport(tool)}
	return err
}

func (c *traitCatalog) find(name string) (traits ToolTraits, settled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	traits, found := c.traits[name]
	return traits, found || c.complete
}

func (c *traitCatalog) markComplete() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.complete = true
}

func (c *traitCatalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.traits)
	c.complete = false
	c.forgotten.Add(1)
}

// LearnTool tells the connection of a tool's definition that the caller has from elsewhere.
func (c *Conn) LearnTool(tool rawjson.Value) { _ = c.tools.add(tool) } // A tool with invalid annotations is learned without headers.

// ForgetTools makes the next ToolTraits, and the next EventTraits, ask the server.
func (c *Conn) ForgetTools() {
	c.tools.forget()
	c.events.forget()
}

// ToolTraits returns a tool's traits, listing the tools if need be. A tool that
// cannot be looked up has none: the call itself will show what is wrong.
func (c *Conn) ToolTraits(ctx context.Context, name string) ToolTraits {
	return c.traits(ctx, c.tools, name)
}

// EventTraits is ToolTraits for a kind of event.
func (c *Conn) EventTraits(ctx context.Context, name string) ToolTraits {
	return c.traits(ctx, c.events, name)
}

func (c *Conn) traits(ctx context.Context, catalog *traitCatalog, name string) ToolTraits {
	if traits, settled := catalog.find(name); settled || catalog.loading.Acquire(ctx) != nil {
		return traits
	}
	defer catalog.loading.Release()
	if traits, settled := catalog.find(name); settled {
		return traits
	}
	// The list serves every caller, so it must not be cut down to what this one may see.
	if _, err := c.List(caller.With(ctx, caller.Caller{}), catalog.list); err == nil {
		catalog.markComplete()
	}
	traits, _ := catalog.find(name)
	return traits
}

func (c *Conn) mirrorsArguments() bool {
	server := c.Server()
	return server.Modern() && server.Transport == TransportHTTP
}

// exchangeList leaves out tools with invalid x-mcp-header annotations, as
// a Streamable HTTP client must.
func (c *Conn) exchangeList(ctx context.Context, x Exchange, catalog *traitCatalog) (*jsonrpc.Message, error) {
	answer, err := c.deliver(ctx, x)
	if err != nil {
		return nil, err
	}
	strict, tools := c.mirrorsArguments(), answer.Result.Get(catalog.list.Member)
	valid := tools.Filtered(func(tool rawjson.Value) bool {
		err := catalog.add(tool)
		if err != nil && strict {
			c.opts.warnf("left out %s %s: %v", catalog.list.Singular(), tool.Get("name"), err)
		}
		return err == nil || !strict
	})
	if len(valid) != len(tools) {
		answer = answer.WithResult(answer.Result.With(catalog.list.Member, valid))
	}
	return answer, nil
}

// exchangeWithHeaders mirrors arguments in headers. A call refused for its headers
// has not run, so it is sent once more, by a fresh definition.
func (c *Conn) exchangeWithHeaders(ctx context.Context, x Exchange, catalog *traitCatalog) (*jsonrpc.Message, error) {
	if !c.mirrorsArguments() {
		return c.deliver(ctx, x)
	}
	for given, relisted := x.Header, false; ; relisted = true {
		x.Header = http.Header{}
		maps.Copy(x.Header, given)
		for _, param := range c.traits(ctx, catalog, x.Request.Params.Get("name").Text()).Headers {
			if value, ok := param.Value(x.Request.Params.Get("arguments")); ok {
				x.Header.Set(param.Header, mcp.EncodeHeader(value))
			}
		}
		answer, err := c.deliver(ctx, x)
		if err != nil || relisted || answer.ErrorCode() != mcp.CodeHeaderMismatch {
			return answer, err
		}
		catalog.forget()
	}
}
