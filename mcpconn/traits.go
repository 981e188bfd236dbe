package mcpconn

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolTraits is what a tool's definition says about how to call it.
type ToolTraits struct {
	Headers     []mcp.ParamHeader
	TaskSupport string // Only the legacy era has it.
}

// traitCatalog remembers the tools that have passed by in lists, or of the
// kinds of event, which are called for in the same way. It is safe for concurrent use.
type traitCatalog struct {
	list mcp.List
	// loading is held by whoever lists the tools, so that the others wait for that list.
	loading wait.Lock
	// forgotten counts the times that the list has become out of date.
	forgotten atomic.Int64

	mu       sync.Mutex
	tools    map[string]learnedTool
	complete bool
}

type learnedTool struct {
	traits     ToolTraits
	definition rawjson.Value
	// asked is the count of forgotten when its list was asked for.
	asked int64
}

func newTraitCatalog(list mcp.List) *traitCatalog {
	return &traitCatalog{list: list, loading: wait.NewLock(), tools: map[string]learnedTool{}}
}

func (c *traitCatalog) add(tool rawjson.Value, asked int64) error {
	headers, err := mcp.ParamHeaders(tool)
	if err != nil {
		headers = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tools[tool.Get("name").Text()] = learnedTool{ToolTraits{Headers: headers, TaskSupport: mcp.TaskSupport(tool)}, tool, asked}
	return err
}

func (c *traitCatalog) find(name string) (traits ToolTraits, settled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tool, found := c.tools[name]
	return tool.traits, found || c.complete
}

// unchanged returns a tool's definition, unless the list has become out of date since it was asked for.
func (c *traitCatalog) unchanged(name string) rawjson.Value {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tool := c.tools[name]; tool.asked == c.forgotten.Load() {
		return tool.definition
	}
	return nil
}

// definition returns a tool's, if a list has had it since the server last announced a change.
func (c *traitCatalog) definition(name string) rawjson.Value {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[name].definition
}

func (c *traitCatalog) markComplete() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.complete = true
}

func (c *traitCatalog) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.tools)
	c.complete = false
	c.forgotten.Add(1)
}

// LearnTool tells the connection of a tool's definition that the caller has from elsewhere.
func (c *Conn) LearnTool(tool rawjson.Value) { _ = c.tools.add(tool, -1) } // A tool with invalid annotations is learned without headers.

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
	if _, err := c.List(ctx, catalog.list); err == nil {
		catalog.markComplete()
	}
	traits, _ := catalog.find(name)
	return traits
}

func (c *Conn) mirrorsArguments() bool {
	server := c.Server()
	return server.Modern() && server.Transport == TransportHTTP
}

// exchangeAndLearn leaves out tools with invalid x-mcp-header annotations, as
// a Streamable HTTP client must.
func (c *Conn) exchangeAndLearn(ctx context.Context, x Exchange, catalog *traitCatalog) (*jsonrpc.Message, error) {
	asked := catalog.forgotten.Load()
	answer, err := c.deliver(ctx, x)
	if err != nil {
		return nil, err
	}
	strict, tools := c.mirrorsArguments(), answer.Result.Get(catalog.list.Member)
	valid := tools.Filtered(func(tool rawjson.Value) bool {
		err := catalog.add(tool, asked)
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
