package middleware

import (
	"context"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// CallersTools holds each caller to the tools that its globs allow. Warn, if set, hears once of each glob that matches nothing.
func CallersTools(warn func(string)) relay.Middleware {
	var accounts sync.Map // It has each rule's toolFilter.accounted, by the rule's name.
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		rule := caller.Of(ctx).Rule
		globs := filterFor(rule)
		if globs.isEmpty() {
			return next.Exchange(ctx, x)
		}
		filter := &toolFilter{ToolFilter: globs}
		if x.Request.Method == mcp.ListTools && warn != nil {
			accounted, _ := accounts.LoadOrStore(rule.Name, new(sync.Map))
			filter.accounted, filter.Warn = accounted.(*sync.Map), func(line string) { warn("caller " + rule.Name + ": " + line) }
		}
		return filter.serve(ctx, x, next)
	})
}

func filterFor(rule *caller.Rule) ToolFilter {
	if rule == nil {
		return ToolFilter{}
	}
	f := ToolFilter{Allow: rule.AllowTools, Deny: rule.DenyTools}
	if f.Allow != nil && len(f.Allow) == 0 {
		f.Deny = []string{"*"}
	}
	return f
}

// PrivateToCallers keeps a cache from giving one caller what another was allowed to see.
func PrivateToCallers() relay.Middleware {
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err == nil && caller.Of(ctx).Rule != nil && x.Request.Method != mcp.CallTool && answer.Result.Get("cacheScope").Is("public") {
			answer = answer.WithResult(answer.Result.WithText("cacheScope", "private"))
		}
		return answer, err
	})
}
