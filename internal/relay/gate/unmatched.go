package gate

import (
	"context"
	"fmt"
	"slices"

	"mcpq/internal/policy"
)

// This file warns of the globs and members in a rule that match nothing, since a slip in a denial denies nothing.

// A pattern is one value in one rule.
type pattern struct {
	// owner begins the warning, and is empty for a rule of the operator's.
	owner string
	kind  policy.Kind
	glob  string
}

func (p *passage) ownerOf(rule *policy.Rule) string {
	if slices.Contains(*p.Gate.rules.Load(), rule) || !p.opts.ForCallers {
		return ""
	}
	return "caller " + p.x.Origin.Caller.Label() + ": "
}

// account notes the globs that match an item. It tries them all, so that one that overlaps another is not taken for a mistake.
func (p *passage) account(s policy.Subject) {
	if s.Kind == policy.Resource || p.opts.Warn == nil {
		return
	}
	for _, r := range p.rules {
		allow, deny := r.Globs(s.Kind)
		for i, glob := range slices.Concat(allow, deny) {
			if i < len(allow) && s.IsAllowedBy(glob) || i >= len(allow) && s.IsDeniedBy(glob) {
				p.accounted.LoadOrStore(pattern{p.ownerOf(r), s.Kind, glob}, nil)
			}
		}
	}
}

// warnOfUnmatched follows a whole list. It leaves out resources, since a server need not list those.
func (p *passage) warnOfUnmatched(ctx context.Context, kind policy.Kind) {
	if kind == policy.Resource || p.opts.Warn == nil {
		return
	}
	for _, r := range p.rules {
		owner := p.ownerOf(r)
		if kind == policy.Tool && r.AllowServers != nil && p.opts.IsGroup {
			p.warnOfUnknownMembers(ctx, owner, r.AllowServers)
		}
		if p.x.Origin.Scope.Members != nil && r.AllowServers == nil { // Another rule has hidden members that this one may be for.
			continue
		}
		allow, deny := r.Globs(kind)
		for _, glob := range slices.Concat(allow, deny) {
			p.warnOnce(pattern{owner, kind, glob}, fmt.Sprintf("the glob %q matches no %s", glob, kind))
		}
	}
}

func (p *passage) warnOfUnknownMembers(ctx context.Context, owner string, allowed []string) {
	offers, err := p.offers(ctx, p.x)
	if err != nil { // The list has just come from it, and a warning can wait for the next.
		return
	}
	members := offers.Members()
	for _, name := range allowed {
		if !slices.Contains(members, name) {
			p.warnOnce(pattern{owner: owner, glob: name}, fmt.Sprintf("the group has no member %q", name))
		}
	}
}

func (p *passage) warnOnce(about pattern, line string) {
	if _, isAccounted := p.accounted.LoadOrStore(about, nil); !isAccounted {
		p.opts.Warn(about.owner + line)
	}
}

type hiddenKey struct{}

// mindingHidden has the gates behind this one show it the items that they leave out of a list. Only the warnings depend on that.
func (p *passage) mindingHidden(ctx context.Context) context.Context {
	return context.WithValue(ctx, hiddenKey{}, func(s policy.Subject) {
		p.account(s)
		noteHidden(ctx, s)
	})
}

func noteHidden(ctx context.Context, s policy.Subject) {
	if note, isMinded := ctx.Value(hiddenKey{}).(func(policy.Subject)); isMinded {
		note(s)
	}
}
