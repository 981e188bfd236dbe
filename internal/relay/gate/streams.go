package gate

import (
	"cmp"
	"context"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file holds subscriptions to the rules, which may change while one is open.

// narrowSubscription leaves out the resources that may not be used. The acknowledgement tells the client.
func (p *passage) narrowSubscription(ctx context.Context) (err error) {
	const filter, member = "notifications", "resourceSubscriptions"
	params := p.x.Request.Params
	if !p.rules.Limits(policy.Resource) {
		return nil
	}
	if err := cmp.Or(relay.CheckMembers(params, filter), relay.CheckMembers(params.Get(filter), member)); err != nil || !params.Get(filter, member).Present() {
		return err
	}
	kept := params.Get(filter, member).Filtered(func(uri rawjson.Value) bool {
		verdict, failure := p.decide(ctx, policy.Resource, uri.Text())
		if failure == nil && verdict == policy.Allowed {
			verdict, failure = p.decideOnSubscription(ctx, uri.Text())
		}
		if fault.KindOf(failure) != fault.RPC { // That is the group's word that it has no such resource.
			err = cmp.Or(err, failure)
		}
		return failure == nil && verdict == policy.Allowed
	})
	if kept.Kind() != rawjson.Array {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s must be an array", member)
	}
	p.x.Request = p.x.Request.WithParams(params.WithPath(kept, filter, member))
	return err
}

// decideOnSubscription asks a group whose resource it is. The scope does not see to that here, because
// a shared connection subscribes once for all its clients, and not under the origin of any.
func (p *passage) decideOnSubscription(ctx context.Context, uri string) (policy.Verdict, error) {
	if !p.opts.IsGroup || p.x.Origin.Scope.Members == nil {
		return policy.Allowed, nil
	}
	if names, err := p.locate(ctx, policy.Resource, uri); err != nil || names == nil {
		return policy.Denied, err
	}
	return policy.Allowed, nil
}

// serveStream drops the updates of a resource that is hidden, and ends a stream of events that has become so.
func (p *passage) serveStream(ctx context.Context) (*jsonrpc.Message, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	x, who, event := p.x, p.x.Origin.Caller, p.x.Request.Params.Get("name").Text()
	subject := policy.Subject{Kind: policy.Event, Names: []string{event}}
	if x.Request.Method == mcp.StreamEvents && p.opts.IsGroup {
		if names, _ := p.locate(ctx, policy.Event, event); names != nil { // If there is no such event, the request says so.
			subject.Names = names
		}
	}
	x.Related = func(m *jsonrpc.Message) {
		switch {
		case m.Method == mcp.Event && p.currentRules(who).DecideByName(subject) != policy.Allowed:
			end(newRefusal(x.Request, policy.Event, event, policy.Denied))
		case p.x.Related != nil && !p.Hides(who, m) && (ctx.Err() == nil || m.Method != mcp.Event):
			p.x.Related(m)
		}
	}
	return p.next.Exchange(ctx, x)
}

// Hides reports whether a notification is about a resource that is hidden from a caller now.
func (g *Gate) Hides(c caller.Caller, notice *jsonrpc.Message) bool {
	if notice.Method != mcp.ResourceUpdated {
		return false
	}
	// The subscription itself was allowed, which a link may have been the reason for.
	s := policy.Subject{Kind: policy.Resource, Names: links.Spellings(notice.Params.Get("uri").Text()), IsLinked: true}
	return g.currentRules(c).DecideByName(s) != policy.Allowed
}

func (g *Gate) currentRules(c caller.Caller) policy.Rules {
	if !g.opts.ForCallers {
		return g.rulesFor(c)
	}
	if now, err := c.Refreshed(); err == nil { // If not, the ledger is about to end the caller's streams.
		c = now
	}
	return g.rulesFor(c)
}
