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

// traitCatalog caches the tool definitions seen in list results. A second catalog does the same for
// event types, whose requests use headers in the same way. It is safe for concurrent use.
type traitCatalog struct {
	list mcp.List
	// loading is held while a goroutine fetches the list, so that others wait for it and do not fetch it too.
	loading wait.Lock
	// forgotten counts how many times the cache has been invalidated.
	forgotten atomic.Int64

	mu       sync.Mutex
	tools    map[string]learnedTool
	complete bool
}

type learnedTool struct {
	traits     ToolTraits
	definition rawjson.Value
	// asked is the value of traitCatalog.forgotten when the list that contained the tool was requested.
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

// unchanged returns a tool's cached definition, or nil if the cache has been invalidated since its list was requested.
func (c *traitCatalog) unchanged(name string) rawjson.Value {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tool := c.tools[name]; tool.asked == c.forgotten.Load() {
		return tool.definition
	}
	return nil
}

// definition returns a tool's cached definition, or nil if no list has contained the tool since the cache was last invalidated.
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

// LearnTool adds a tool definition that the caller obtained elsewhere to the connection's cache.
func (c *Conn) LearnTool(tool rawjson.Value) { _ = c.tools.add(tool, -1) } // A tool with invalid annotations is learned without headers.

// ForgetTools clears the cached definitions, so that the next call to ToolTraits or EventTraits asks the server.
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

// exchangeAndLearn sends a list request and caches the definitions in the result. Over modern Streamable
// HTTP, it also removes the tools with invalid x-mcp-header annotations, as the specification requires.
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

// exchangeWithHeaders sends a call, copying arguments into headers as the definition requires. A call that is
// refused for a header mismatch has not run, so it is retried once after the definition has been fetched again.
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
