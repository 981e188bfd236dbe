package mcpconn

import (
	"context"
	"net/http"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolTraits is what a tool's definition says about how to call it.
type ToolTraits struct {
	Headers     []mcp.ParamHeader
	TaskSupport string // in the legacy era
}

// catalog remembers the traits of the tools that have passed by in lists.
type catalog struct {
	loading wait.Lock

	mu       sync.Mutex
	traits   map[string]ToolTraits
	complete bool
}

func newCatalog() catalog { return catalog{loading: wait.NewLock(), traits: map[string]ToolTraits{}} }

func (k *catalog) add(tool rawjson.Value) error {
	headers, err := mcp.ParamHeaders(tool)
	if err != nil {
		headers = nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.traits[tool.Get("name").Text()] = ToolTraits{Headers: headers, TaskSupport: mcp.TaskSupport(tool)}
	return err
}

func (k *catalog) find(name string) (traits ToolTraits, settled bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	traits, found := k.traits[name]
	return traits, found || k.complete
}

func (k *catalog) markComplete() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.complete = true
}

func (k *catalog) forget() {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.traits)
	k.complete = false
}

// LearnTool tells the connection of a tool's definition that the caller has from elsewhere.
func (c *Conn) LearnTool(tool rawjson.Value) { _ = c.catalog.add(tool) }

// ForgetTools makes the next ToolTraits ask the server.
func (c *Conn) ForgetTools() { c.catalog.forget() }

// ToolTraits returns a tool's traits, listing the tools if need be. A tool that
// cannot be looked up has none: the call itself will show what is wrong.
func (c *Conn) ToolTraits(ctx context.Context, name string) ToolTraits {
	if traits, settled := c.catalog.find(name); settled || c.catalog.loading.Acquire(ctx) != nil {
		return traits
	}
	defer c.catalog.loading.Release()
	if traits, settled := c.catalog.find(name); settled {
		return traits
	}
	if _, err := c.List(ctx, mcp.Tools()); err == nil {
		c.catalog.markComplete()
	}
	traits, _ := c.catalog.find(name)
	return traits
}

func (c *Conn) mirrorsArguments() bool {
	server := c.Server()
	return server.Modern() && server.Transport == TransportHTTP
}

// exchangeToolList leaves out tools with invalid x-mcp-header annotations, as
// a Streamable HTTP client must.
func (c *Conn) exchangeToolList(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	answer, err := c.deliver(ctx, x)
	if err != nil {
		return nil, err
	}
	strict, tools := c.mirrorsArguments(), answer.Result.Get("tools")
	valid := tools.Filtered(func(tool rawjson.Value) bool {
		err := c.catalog.add(tool)
		if err != nil && strict {
			c.opts.warnf("left out tool %s: %v", tool.Get("name"), err)
		}
		return err == nil || !strict
	})
	if len(valid) != len(tools) {
		answer = answer.WithResult(answer.Result.With("tools", valid))
	}
	return answer, nil
}

// exchangeToolCall mirrors arguments in headers. A call refused for its headers
// has not run, so it is sent once more, by a fresh definition.
func (c *Conn) exchangeToolCall(ctx context.Context, x Exchange) (*jsonrpc.Message, error) {
	if !c.mirrorsArguments() {
		return c.deliver(ctx, x)
	}
	for relisted := false; ; relisted = true {
		x.header = http.Header{}
		for _, param := range c.ToolTraits(ctx, x.Request.Params.Get("name").Text()).Headers {
			if value, ok := param.Value(x.Request.Params.Get("arguments")); ok {
				x.header.Set(param.Header, mcp.EncodeHeader(value))
			}
		}
		answer, err := c.deliver(ctx, x)
		if err != nil || relisted || answer.ErrorCode() != mcp.CodeHeaderMismatch {
			return answer, err
		}
		c.catalog.forget()
	}
}
