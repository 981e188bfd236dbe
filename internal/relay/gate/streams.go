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

// This file applies the rules to subscriptions. The rules may change while a subscription is open.

// narrowSubscription removes forbidden resources from a subscriptions/listen request. The acknowledgement shows the client which remain.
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
		if fault.KindOf(failure) != fault.RPC { // An RPC error only means that the group has no such resource.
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

// decideOnSubscription checks that a resource belongs to a member in the request's scope. The group cannot enforce
// the scope here, because a shared connection subscribes once for all its clients, without the origin of any of them.
func (p *passage) decideOnSubscription(ctx context.Context, uri string) (policy.Verdict, error) {
	if !p.opts.IsGroup || p.x.Origin.Scope.Members == nil {
		return policy.Allowed, nil
	}
	if names, err := p.locate(ctx, policy.Resource, uri); err != nil || names == nil {
		return policy.Denied, err
	}
	return policy.Allowed, nil
}

// serveStream forwards a stream and drops the updates of hidden resources. It ends an event stream if the rules come to hide its event.
func (p *passage) serveStream(ctx context.Context) (*jsonrpc.Message, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	x, who, event := p.x, p.x.Origin.Caller, p.x.Request.Params.Get("name").Text()
	subject := policy.Subject{Kind: policy.Event, Names: []string{event}}
	if x.Request.Method == mcp.StreamEvents && p.opts.IsGroup {
		if names, _ := p.locate(ctx, policy.Event, event); names != nil { // If the event is unknown, the request itself fails.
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
	// Assume that the resource is linked: the subscription was allowed, and a link may have been the reason.
	s := policy.Subject{Kind: policy.Resource, Names: links.Spellings(notice.Params.Get("uri").Text()), IsLinked: true}
	return g.currentRules(c).DecideByName(s) != policy.Allowed
}

func (g *Gate) currentRules(c caller.Caller) policy.Rules {
	if !g.opts.ForCallers {
		return g.rulesFor(c)
	}
	if now, err := c.Refreshed(); err == nil { // On error the caller is locked out, and the ledger is about to end its streams.
		c = now
	}
	return g.rulesFor(c)
}
