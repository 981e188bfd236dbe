package middleware

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/relay"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// ViewCalls lets an MCP App's view call its server's tools through a group. The view's script uses tool names without the
// member's prefix, so ViewCalls adds it. It must come before the gate, so that the gate checks the name that the group offers.
func ViewCalls(offers catalog.Source) relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if x.Request.Method != mcp.CallTool {
			return next.Exchange(ctx, x)
		}
		if name := x.Request.Params.Get("name").Text(); name != "" && !strings.Contains(name, prefixEnd) {
			switch meant := viewToolsNamed(ctx, x, next, offers, name); len(meant) {
			case 0:
			case 1:
				x.Request = x.Request.WithParams(x.Request.Params.WithText("name", meant[0]))
			default:
				return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%q could be any of %s; use the full name, or serve one of those servers outside the group", name, strings.Join(meant, ", "))
			}
		}
		return next.Exchange(ctx, x)
	})
}

// prefixEnd separates a member's prefix from the tool's name.
const prefixEnd = "__"

// viewToolsNamed returns the prefixed names of the tools whose unprefixed name is own, and that a view of their server may call.
// It returns nil if the group offers a tool under exactly that name, or if listing fails. The call is then forwarded unchanged.
func viewToolsNamed(ctx context.Context, x relay.Exchange, next relay.Upstream, offers catalog.Source, own string) (meant []string) {
	if tool, err := catalog.Find(ctx, next, x, mcp.Tools(), mcp.Lookup{Name: own}); tool != nil || err != nil {
		return nil
	}
	var callable []string
	hasViews := map[string]bool{}
	for tool, err := range catalog.Items(ctx, next, x, mcp.Tools()) {
		if err != nil {
			return nil
		}
		name, ui := tool.Get("name").Text(), tool.Get(mcp.Meta, "ui")
		if prefix, _, _ := strings.Cut(name, prefixEnd); ui != nil || tool.Get(mcp.Meta, "ui/resourceUri") != nil {
			hasViews[prefix] = true
		}
		if visibility := ui.Get("visibility"); visibility == nil || slices.Contains(visibility.Strings(), "app") {
			callable = append(callable, name)
		}
	}
	group, err := offers(ctx, x)
	for _, name := range callable {
		if prefix, _, _ := strings.Cut(name, prefixEnd); err == nil && hasViews[prefix] {
			if names, _ := group.Locate(ctx, x, mcp.Tools(), name); slices.Contains(names, own) { // A member that has gone has no such tool.
				meant = append(meant, name)
			}
		}
	}
	return meant
}
