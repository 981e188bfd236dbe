package client

// This file implements --strict, which rejects anything from a server that violates the specification.

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"mcpq/internal/arguments/validate"
	"mcpq/internal/base/fault"
	"mcpq/internal/check"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// breach returns the first error among the findings, or nil.
func breach(findings []check.Finding) error {
	i := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Severity == check.Error })
	if i < 0 {
		return nil
	}
	return fault.Protocol.Errorf("%s breaks the rule %s: %s", findings[i].Item, findings[i].Rule, findings[i].Text())
}

func strayFinding(text []byte) check.Finding {
	return check.Found(check.StrayOutput, "server", "", "it wrote %.100q, which is not a protocol message", text)
}

// Strays remembers the first stray output of a server, until a request fails because of it. Stray output is text on stdout that is not a
// protocol message. Strays is safe for concurrent use.
type Strays struct{ first atomic.Pointer[check.Finding] }

// Record records a piece of stray output.
func (s *Strays) Record(text []byte) { s.first.CompareAndSwap(nil, new(strayFinding(text))) }

func (s *Strays) take() []check.Finding {
	if found := s.first.Swap(nil); found != nil {
		return []check.Finding{*found}
	}
	return nil
}

// strictly is middleware that checks each answer. It leaves a task's final result to validateOutput, which knows which tool produced it.
func (c *Client) strictly(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	answer, err := next.Exchange(ctx, x)
	if err != nil {
		return nil, err
	}
	findings, result, isModern := append(c.opts.Strays.take(), check.Message(answer.Raw)...), answer.Result, mcp.IsModern(x.Request)
	if answer.Error == nil && mcp.CreatedTask(result) == nil && !result.Get(mcp.ResultType).Is(mcp.ResultInputRequired) {
		findings = append(findings, check.Result(x.Request.Method, result, isModern)...)
	}
	if list, isList := mcp.ListOf(x.Request.Method); isList {
		findings = append(findings, check.Items(list, slices.Collect(result.Get(list.Member).Elements()), isModern)...)
	}
	if err := breach(findings); err != nil {
		return nil, err
	}
	return answer, nil
}

func (c *Client) greetingFindings() []check.Finding {
	server := c.Conn.Server()
	method := mcp.GreetingMethod(server.Modern())
	return append(check.Message(server.Greeting.Raw), check.Result(method, server.Greeting.Result, server.Modern())...)
}

// RequestAny is like Request, for a method that the user has named. With Strict, it also validates the result of
// tools/call against the tool's outputSchema.
func (c *Client) RequestAny(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	if !c.opts.Strict || method != mcp.CallTool {
		return c.Request(ctx, method, params)
	}
	name := params.Get("name").Text()
	tool, isKnown := c.found.Load(name)
	if !isKnown {
		definition, err := c.lookUp(ctx, mcp.Tools(), name, &Arguments{NoCheck: true})
		if err != nil {
			return nil, err
		}
		if tool = definition; definition != nil {
			c.found.Store(name, definition)
		}
	}
	result, err := c.Request(ctx, method, params)
	if err == nil && mcp.CreatedTask(result) == nil {
		if err := c.validateOutput(tool.(rawjson.Value), result, false); err != nil {
			return nil, err
		}
	}
	return result, err
}

// validateOutput validates a call's final result against the tool's outputSchema. isTasks is set if the result came from a task.
func (c *Client) validateOutput(tool, result rawjson.Value, isTasks bool) error {
	item, promised, structured := "tool "+tool.Get("name").Text(), tool.Get("outputSchema"), result.Get("structuredContent")
	if isTasks {
		if err := breach(check.Result(mcp.CallTool, result.Without("structuredContent"), false)); err != nil {
			return err
		}
	}
	switch {
	case promised == nil, result.Get("isError").True():
		return nil
	case structured == nil:
		return breach([]check.Finding{check.Found(check.OutputMismatch, item, "/structuredContent", "it is missing")})
	}
	compiled := c.compiled(item, promised)
	if compiled == nil {
		return nil
	}
	if err := compiled.Validate(structured); err != nil {
		return breach([]check.Finding{check.Found(check.OutputMismatch, item, "/structuredContent", "%.500v", err)})
	}
	return nil
}

// compiled returns a compiled schema. If the validator cannot compile it, compiled warns once and returns nil, since the
// schema may still be valid.
func (c *Client) compiled(item string, schema rawjson.Value) *validate.Schema {
	known, found := c.outputs.Load(string(schema))
	if !found {
		compiled, err := validate.Compile(schema)
		if known, found = c.outputs.LoadOrStore(string(schema), compiled); err != nil && !found {
			c.opts.Streams.Warn(fmt.Sprintf("the results of %s are not checked against its outputSchema: %v", item, err))
		}
	}
	return known.(*validate.Schema)
}
