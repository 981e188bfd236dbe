package gate

import (
	"context"
	"fmt"
	"slices"

	"mcpq/internal/policy"
)

// This file warns about globs and member names in a rule that match nothing, because a mistyped deny glob silently denies nothing.

// A pattern identifies one glob or member name in one rule.
type pattern struct {
	// owner is the warning's prefix, which names the caller. It is empty for the operator's rules.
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

// account marks the globs that match an item. It tries every glob, so that one which overlaps another is not reported as unmatched.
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

// warnOfUnmatched warns about unmatched globs after a complete list has been filtered. It skips resources, since a server need not list them all.
func (p *passage) warnOfUnmatched(ctx context.Context, kind policy.Kind) {
	if kind == policy.Resource || p.opts.Warn == nil {
		return
	}
	for _, r := range p.rules {
		owner := p.ownerOf(r)
		if kind == policy.Tool && r.AllowServers != nil && p.opts.IsGroup {
			p.warnOfUnknownMembers(ctx, owner, r.AllowServers)
		}
		if p.x.Origin.Scope.Members != nil && r.AllowServers == nil { // Another rule hides members that this rule's globs may be meant for.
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
	if err != nil { // Unlikely, since the server has just answered. The warning can wait for the next listing.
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

// withHiddenItemReporter returns a context in which inner gates report the items that they hide from a list, so that this
// gate's globs still count as matched. It affects only the warnings.
func (p *passage) withHiddenItemReporter(ctx context.Context) context.Context {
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
