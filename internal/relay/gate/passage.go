package gate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
)

// A passage is one message on its way through a Gate.
type passage struct {
	*Gate
	x      relay.Exchange
	next   relay.Upstream
	offers catalog.Source
	rules  policy.Rules
}

func (p *passage) serve(ctx context.Context) (*jsonrpc.Message, error) {
	if err := p.admit(ctx); err != nil {
		return nil, fault.NotRun(err)
	}
	method := p.x.Request.Method
	if list, kind, isList := listOf(method); isList && p.x.Request.IsRequest() && p.rules.Limits(kind) {
		return p.serveList(ctx, list, kind)
	}
	if mcp.IsStream(method) {
		return p.serveStream(ctx)
	}
	answer, err := p.next.Exchange(ctx, p.x)
	switch {
	case err != nil || answer == nil || answer.Result == nil:
		return answer, err
	case method == mcp.Initialize, method == mcp.Discover:
		return p.withInstructions(ctx, answer)
	case p.onlyNamed() && (method == mcp.CallTool || method == mcp.GetPrompt || mcp.IsAboutTask(method)):
		p.links.remember(p.x.Origin.Caller, answer.Result)
	}
	return answer, nil
}

// admit returns an error if the rules forbid the message. Otherwise it strips any forbidden parts, such as roots, from p.x.
func (p *passage) admit(ctx context.Context) error {
	m := p.x.Request
	if len(p.rules) == 0 {
		return nil
	}
	if err := cmp.Or(relay.CheckEnvelope(m), p.limitServers(ctx), p.withholdRoots()); err != nil {
		return err
	}
	switch kind, path := subjectOf(m); {
	case kind != "":
		return p.admitUse(ctx, kind, path)
	case m.Method == mcp.Listen:
		return p.narrowSubscription(ctx)
	case p.onlyNamed() && !m.IsResponse() && !mcp.IsKnownRequest(m.Method) && (m.IsRequest() || !strings.HasPrefix(m.Method, "notifications/")):
		access.NotesOf(ctx).Deny()
		return jsonrpc.MethodNotFound(m.Method)
	default:
		return nil
	}
}

func (p *passage) onlyNamed() bool {
	return slices.ContainsFunc(p.rules, func(r *policy.Rule) bool { return r.OnlyNamed })
}

// limitServers applies AllowServers. For a single server, it refuses the message if the server is not allowed.
// For a group, it sets the origin's scope to the members that the group may route to.
func (p *passage) limitServers(ctx context.Context) error {
	origin, allowed := p.x.Origin, p.rules.Servers()
	scope := origin.Scope
	if !p.opts.IsGroup {
		p.x.Origin = origin.Within(scope)
		for _, r := range p.rules {
			if r.AllowServers != nil && !slices.ContainsFunc(p.opts.Names, func(name string) bool { return slices.Contains(r.AllowServers, name) }) {
				access.NotesOf(ctx).Deny()
				return jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "this caller may not use this server; ask its operator")
			}
		}
		return nil
	}
	if allowed != nil {
		scope.Members = slices.DeleteFunc(slices.Clone(allowed), func(name string) bool { return !origin.MayReach(name) })
	}
	if _, kind, isList := listOf(p.x.Request.Method); isList {
		scope.Hides = func(list mcp.List, name string) bool {
			return p.rules.DecideByName(policy.Subject{Kind: kind, Names: []string{name}}) != policy.Allowed ||
				origin.Scope.Hides != nil && origin.Scope.Hides(list, name)
		}
	}
	p.x.Origin = origin.Within(scope)
	return nil
}

// subjectOf returns the kind of item that a message uses, and the path to the item's name in the params. The kind is empty if it uses none.
func subjectOf(m *jsonrpc.Message) (kind policy.Kind, path []string) {
	switch method := m.Method; {
	case method == mcp.CallTool:
		return policy.Tool, []string{"name"}
	case method == mcp.GetPrompt:
		return policy.Prompt, []string{"name"}
	case method == mcp.ReadResource, method == mcp.Subscribe, method == mcp.GetSkill, method == mcp.ReadDirectory:
		return policy.Resource, []string{"uri"}
	case mcp.IsAboutEvent(method):
		return policy.Event, []string{"name"}
	case method == mcp.Complete && m.Params.Get("ref", "type").Is("ref/prompt"):
		return policy.Prompt, []string{"ref", "name"}
	case method == mcp.Complete:
		return policy.Resource, []string{"ref", "uri"}
	default:
		return "", nil
	}
}

func (p *passage) admitUse(ctx context.Context, kind policy.Kind, path []string) error {
	m := p.x.Request
	if m.Method == mcp.Complete && (p.rules.Limits(policy.Prompt) || p.rules.Limits(policy.Resource)) {
		ref := m.Params.Get("ref")
		if err := relay.CheckMembers(ref, "type", "name", "uri"); err != nil || ref.Get(path[1]) == nil || ref.Get("name") != nil && ref.Get("uri") != nil {
			return cmp.Or[error](err, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "ref must name one prompt or one resource, as its type says"))
		}
	} else if !p.rules.Limits(kind) {
		return nil
	}
	if err := relay.CheckMembers(m.Params, path[0]); err != nil {
		return err
	}
	name, verdict, err := m.Params.Get(path...).Text(), policy.Denied, error(nil)
	if m.IsRequest() {
		verdict, err = p.decide(ctx, kind, name)
	}
	if err == nil && verdict == policy.Allowed && m.Method == mcp.Subscribe {
		verdict, err = p.decideOnSubscription(ctx, name)
	}
	if err != nil || verdict == policy.Allowed {
		return err
	}
	access.NotesOf(ctx).Deny()
	return newRefusal(m, kind, name, verdict)
}

// decide returns the verdict on a name. It runs the cheapest checks first, so a name that a glob denies causes no request to the server.
func (p *passage) decide(ctx context.Context, kind policy.Kind, name string) (_ policy.Verdict, err error) {
	s := p.subject(kind, name)
	switch verdict := p.rules.DecideByName(s); verdict {
	case policy.Unlinked:
		views, err := p.views(ctx)
		s.IsLinked = views[name]
		return p.rules.Decide(s), err
	case policy.Allowed:
	default:
		return verdict, nil
	}
	if s.Names, err = p.ownNames(ctx, s); err != nil || p.rules.DecideByName(s) != policy.Allowed {
		return policy.Denied, err
	}
	if slices.ContainsFunc(p.rules, func(r *policy.Rule) bool { return r.ReadsDefinition(kind) }) {
		s.Definition, err = catalog.Find(ctx, p.next, p.x, kind.List(), mcp.Lookup{Name: name, Freshness: p.freshness()})
	}
	return p.rules.Decide(s), err
}

// freshness returns how fresh a definition must be. A cached list is normally enough if the server says that it
// announces changes. A pin always needs a live lookup, because the point of a pin is that the server is not trusted.
func (p *passage) freshness() mcp.Freshness {
	if slices.ContainsFunc(p.rules, func(r *policy.Rule) bool { return r.Pin != nil }) {
		return mcp.Live
	}
	return mcp.Current
}

// subject builds the Subject for a name from local information, without sending a request.
func (p *passage) subject(kind policy.Kind, name string) policy.Subject {
	if kind != policy.Resource {
		return policy.Subject{Kind: kind, Names: []string{name}}
	}
	return policy.Subject{Kind: kind, Names: links.Spellings(name), IsLinked: p.onlyNamed() && p.links.has(p.x.Origin.Caller, name)}
}

// ownNames returns the subject's names, extended with its names inside the group's members if a rule needs those.
func (p *passage) ownNames(ctx context.Context, s policy.Subject) ([]string, error) {
	if !p.opts.IsGroup || s.Kind == policy.Resource || !slices.ContainsFunc(p.rules, func(r *policy.Rule) bool { return r.ReadsOwnNames(s.Kind) }) {
		return s.Names, nil
	}
	return p.locate(ctx, s.Kind, s.Names[0])
}

func (p *passage) locate(ctx context.Context, kind policy.Kind, name string) ([]string, error) {
	offers, err := p.offers(ctx, p.x)
	if err != nil {
		return nil, err
	}
	return offers.Locate(ctx, p.x, kind.List(), name)
}

// withInstructions rewrites the instructions in a handshake result. It applies the pins, and removes the sections of hidden members.
func (p *passage) withInstructions(ctx context.Context, greeting *jsonrpc.Message) (*jsonrpc.Message, error) {
	for _, r := range p.rules {
		if r.Pin != nil {
			greeting = greeting.WithResult(mcp.WithInstructions(greeting.Result, r.Pin.Instructions))
		}
	}
	if !p.opts.IsGroup || p.rules.Servers() == nil {
		return greeting, nil
	}
	offers, err := p.offers(ctx, p.x)
	if err != nil {
		return nil, err
	}
	return greeting.WithResult(greeting.Result.With("instructions", offers.Narrow(p.x, greeting.Result.Get("instructions")))), nil
}
