// Package ondemand replaces a server's tools with four that search, describe and call them, so that a model reads only the schemas that it needs.
package ondemand

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/suggest"
	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/search"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const defaultLimit = 10

// Middleware returns the on-demand middleware, or nil if wanted is false. It caches nothing: each request lists
// the tools through the rest of the chain, so every filter there applies.
func Middleware(wanted bool) relay.Middleware {
	if !wanted {
		return nil
	}
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		r := request{x, next, x.Origin}
		r.Origin = x.Origin.Narrowed(policy.Rule{HideAppOnly: true}) // A model calls the four tools, so hide app-only tools.
		switch x.Request.Method {
		case mcp.ListTools:
			return r.respond(rawjson.NewObject().With("tools", definitions()))
		case mcp.CallTool:
			return r.serveCall(ctx)
		default:
			return next.Exchange(ctx, x)
		}
	})
}

// A request is a host's request, together with the Upstream that has the real tools.
type request struct {
	relay.Exchange
	next relay.Upstream
	// hostOrigin is the host's original origin. The origin in Exchange also has the HideAppOnly rule.
	hostOrigin *caller.Origin
}

func (r request) serveCall(ctx context.Context) (*jsonrpc.Message, error) {
	name, arguments := r.Request.Params.Get("name").Text(), r.Request.Params.Get("arguments").Or(rawjson.NewObject())
	own := definition(name)
	if own == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %q; call it through %s", name, callTool)
	}
	if text := arguments.Get("arguments"); text.Kind() == rawjson.String { // Some models write a free-form object as a string.
		if object, err := rawjson.Parse([]byte(cmp.Or(strings.TrimSpace(text.Text()), "{}"))); err == nil && object.Kind() == rawjson.Object {
			arguments = arguments.With("arguments", object)
		}
	}
	input := schema.New(own.Get("inputSchema"))
	if _, err := input.Check(arguments); err != nil {
		return r.fail("%s\nIt takes %s%s.", schema.WithoutAdvice(err), name, input.Signature())
	}
	switch name {
	case searchTools:
		return r.search(ctx, arguments.Get("query").Text(), arguments.Get("limit"))
	case describeTool:
		return r.describe(ctx, arguments.Get("name").Text())
	default:
		return r.call(ctx, arguments.Get("name").Text(), arguments.Get("arguments").Or(rawjson.NewObject()), name == callReadOnlyTool)
	}
}

func (r request) tools(ctx context.Context) (tools []rawjson.Value, err error) {
	for tool, err := range catalog.Items(ctx, r.next, r.Exchange, mcp.Tools()) {
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

func (r request) find(ctx context.Context, name string, freshness mcp.Freshness) (rawjson.Value, error) {
	return catalog.Find(ctx, r.next, r.Exchange, mcp.Tools(), mcp.Lookup{Name: name, Freshness: freshness})
}

func (r request) search(ctx context.Context, query string, limit rawjson.Value) (*jsonrpc.Message, error) {
	var gaps []string
	tools, err := r.tools(catalog.WithGapReporter(ctx, func(reason string) { gaps = append(gaps, "Not searched: "+reason) }))
	if err != nil {
		return nil, err
	}
	most := int(min(limit.Or(rawjson.Int(defaultLimit)).Float(), float64(len(tools))))
	var lines []string
	for _, tool := range search.Rank(tools, query, max(most, 0)) {
		line := tool.Get("name").Text() + schema.New(tool.Get("inputSchema")).Signature()
		if mcp.IsReadOnly(tool) {
			line += " [read-only]"
		}
		lines = append(lines, strings.TrimSpace(line+" "+search.FirstSentence(tool)))
	}
	if lines == nil {
		lines = []string{fmt.Sprintf("None of the %d tools matches. Try other words.", len(tools))}
	}
	return r.say(strings.Join(append(lines, gaps...), "\n"))
}

func (r request) describe(ctx context.Context, name string) (*jsonrpc.Message, error) {
	switch tool, err := r.find(ctx, name, mcp.Recent); {
	case err != nil:
		return nil, err
	case tool == nil:
		return r.failAsUnknown(ctx, name)
	default:
		return r.say(string(tool.Compact()))
	}
}

func (r request) failAsUnknown(ctx context.Context, name string) (*jsonrpc.Message, error) {
	tools, _ := r.tools(ctx) // The list is needed only to suggest a name.
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Get("name").Text()
	}
	if nearest := suggest.Nearest(name, names); nearest != "" {
		return r.fail("unknown tool %q; did you mean %q?", name, nearest)
	}
	return r.fail("unknown tool %q; find one with %s", name, searchTools)
}

func (r request) respond(result rawjson.Value) (*jsonrpc.Message, error) {
	if mcp.IsModern(r.Request) {
		result = mcp.Completed(r.Request.Method, result, nil)
	}
	return relay.Respond(r.Request, result, nil)
}

func (r request) say(text string) (*jsonrpc.Message, error) { return r.respond(textResult(text)) }

// fail responds with an isError result instead of a JSON-RPC error, because hosts show only results to their model.
func (r request) fail(format string, args ...any) (*jsonrpc.Message, error) {
	return r.respond(textResult(fmt.Sprintf(format, args...)).With("isError", rawjson.Bool(true)))
}

func textResult(text string) rawjson.Value {
	return rawjson.NewObject().With("content", rawjson.ArrayOf(rawjson.NewObject().WithText("type", "text").WithText("text", text)))
}
