package gate

import (
	"cmp"
	"context"
	"sync"

	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file filters list results, so that a client sees only what it may use.

// listOf returns the list that a method fetches, and the kind of its items.
func listOf(method string) (_ mcp.List, _ policy.Kind, isList bool) {
	switch method {
	case mcp.ListTools:
		return mcp.Tools(), policy.Tool, true
	case mcp.Prompts().Method:
		return mcp.Prompts(), policy.Prompt, true
	case mcp.ListEvents:
		return mcp.Events(), policy.Event, true
	}
	for _, list := range [...]mcp.List{mcp.Resources(), mcp.Templates(), mcp.Skills(), mcp.Directory()} {
		if list.Method == method {
			return list, policy.Resource, true
		}
	}
	return mcp.List{}, "", false
}

func (p *passage) serveList(ctx context.Context, list mcp.List, kind policy.Kind) (*jsonrpc.Message, error) {
	lookup, isWhole := mcp.LookupIn(p.x.Request.Params), true
	asking := catalog.WithGapReporter(p.withHiddenItemReporter(ctx), func(string) { isWhole = false })
	answer, err := p.next.Exchange(asking, p.x)
	if err != nil || answer.Result == nil {
		return answer, err
	}
	views := sync.OnceValues(func() (map[string]bool, error) { return p.views(ctx) })
	items := answer.Result.Get(list.Member)
	kept := items.Filtered(func(item rawjson.Value) bool {
		name := item.Get(list.Key).Text()
		s := p.subject(kind, name)
		s.Definition = item
		isAllowed, failure := p.shows(ctx, s, views)
		if err = cmp.Or(err, failure); !isAllowed && lookup.Name != "" && name == lookup.Name {
			access.NotesOf(ctx).Deny()
		}
		return isAllowed
	})
	if err != nil {
		return nil, err
	}
	if isWhole && lookup.Name == "" && answer.Result.Get("nextCursor").Text() == "" {
		p.warnOfUnmatched(ctx, kind)
	}
	result := answer.Result
	if relay.CheckMembers(result, list.Member) != nil { // Remove a duplicate key, or the client might read the unfiltered list.
		result = result.Without(list.Member)
	}
	return answer.WithResult(result.With(list.Member, kept)), nil
}

// shows reports whether an item may stay in a list.
func (p *passage) shows(ctx context.Context, s policy.Subject, views func() (map[string]bool, error)) (bool, error) {
	if len(s.Names) == 0 {
		return false, nil
	}
	names, _ := p.ownNames(ctx, s) // If the item's member is gone or two members offer it, drop the item instead of failing the list.
	if names == nil {
		p.account(s)
		return false, context.Cause(ctx)
	}
	s.Names = names
	p.account(s)
	verdict := p.rules.Decide(s)
	if verdict == policy.Unlinked {
		used, err := views()
		if err != nil {
			return false, err
		}
		s.IsLinked = used[s.Names[0]]
		verdict = p.rules.Decide(s)
	}
	if verdict != policy.Allowed {
		noteHidden(ctx, s)
	}
	return verdict == policy.Allowed, nil
}

// views returns the URIs of the views of the tools that the client may use.
func (p *passage) views(ctx context.Context) (map[string]bool, error) {
	throughRules := relay.Func(func(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
		listing := *p
		listing.x = x
		return listing.serve(ctx)
	})
	uris := map[string]bool{}
	for tool, err := range catalog.Items(ctx, throughRules, p.x, mcp.Tools()) {
		if jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		links.InViews(tool, func(uri string) string {
			uris[uri] = true
			return uri
		})
	}
	return uris, nil
}
