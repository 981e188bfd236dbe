package target

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/contract"
	"mcpq/internal/policy"
	"mcpq/internal/relay/gate"
)

// This file updates a route's rules when an edit to a config file changes its plan.

// followInterval is how often a route polls for a new plan. Polling is needed because nothing signals an edit to a file.
const followInterval = 400 * time.Millisecond

// A planSource provides a plan that may change over time. It is safe for concurrent use.
type planSource interface {
	// Current returns the latest plan. As long as it returns the same pointer, nothing has changed.
	Current() *Plan
	// Refresh checks whether the plan has changed.
	Refresh()
}

// A memberSource provides the plan of one group member. If the member is removed from the group, the source keeps returning its last plan.
type memberSource struct {
	group planSource
	last  atomic.Pointer[Plan]
}

func newMemberSource(group planSource, m *Plan) *memberSource {
	s := &memberSource{group: group}
	s.last.Store(m)
	return s
}

func (s *memberSource) Refresh() { s.group.Refresh() }

func (s *memberSource) Current() *Plan {
	last := s.last.Load()
	if !last.IsGroup() { // If the entry of a single server changes, the group replaces the whole member.
		return last
	}
	if m := s.group.Current().member(last.Word); m != nil && m.IsGroup() {
		s.last.Store(m)
		return m
	}
	return last
}

// rulesOf returns the rules that apply to the route under plan p, including one rule for each pin.
func (r *Route) rulesOf(p *Plan) (rules policy.Rules, err error) {
	o := r.opener
	if !o.WithoutRules {
		rules = slices.Clip(p.Rules)
	}
	if o.ForHosts {
		rules = append(rules, p.HostRules...)
	}
	if o.WithoutRules || o.WithoutPins {
		return rules, nil
	}
	for _, path := range p.Pins {
		snapshot, err := contract.Read(path)
		if err != nil {
			return nil, fmt.Errorf("the pin of %s: %w", r, err)
		}
		rules = append(rules, &policy.Rule{Pin: &pin{o, r.Plan, path, snapshot}})
	}
	return rules, nil
}

// installGate adds a gate to the route's connection options, so that the rules apply to every connection. If follows is set, the gate's rules
// are updated whenever the plan changes.
func (r *Route) installGate(follows bool) error {
	p := r.source.Current()
	rules, err := r.rulesOf(p)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if rule.Pin != nil { // The handshake bypasses the gate, so the pin is applied to its instructions here.
			r.Options.Bridge.Instructions = rule.Pin.Instructions
		}
	}
	warn := func(line string) { r.opener.Streams.Warn(r.String() + ": " + line) }
	g := gate.New(gate.Options{Names: r.names, IsGroup: p.IsGroup(), Warn: warn}, rules)
	if r.Options.Intercept = g.Intercept; follows {
		life, stop := context.WithCancel(context.Background())
		r.onClose(stop)
		go r.followRules(life, g, p, warn)
	}
	return nil
}

func (r *Route) followRules(life context.Context, g *gate.Gate, last *Plan, warn func(string)) {
	termsOf := func(p *Plan) string { return digest([]any{p.Rules, p.HostRules, p.Pins}) }
	for wait.For(life, followInterval) == nil {
		r.source.Refresh()
		p := r.source.Current()
		if p != last && termsOf(p) != termsOf(last) {
			rules, err := r.rulesOf(p)
			if err != nil { // An unreadable pin blocks all tools and prompts. At startup it would be an error.
				warn(err.Error() + "; its tools and prompts are refused until you change or remove the pin in its entry, or repair the file and restart mcpq")
				rules = policy.Rule{AllowTools: []string{}, AllowPrompts: []string{}}.AsRules()
				rules = slices.Concat(rules, p.Rules, p.HostRules)
			}
			g.Replace(rules)
		}
		last = p
	}
}
