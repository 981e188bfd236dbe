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

// This file keeps a route's rules as they are in its plan, which an edit may change.

// followInterval is how often a route asks for its plan, since nothing signals an edit to a file.
const followInterval = 400 * time.Millisecond

// A planSource gives a plan that may change. It is safe for concurrent use.
type planSource interface {
	// Current returns the same pointer until something may have changed.
	Current() *Plan
	// Refresh looks for a change.
	Refresh()
}

// A memberSource gives one member of a group. Once that has left the group, it stays as it last was.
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
	if !last.IsGroup() { // The group replaces any other member when its entry changes.
		return last
	}
	if m := s.group.Current().member(last.Word); m != nil && m.IsGroup() {
		s.last.Store(m)
		return m
	}
	return last
}

// rulesOf returns the rules that hold on a route under a plan, with those of its pins.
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

// installGate puts a gate in the route's connections, so that the rules hold for whatever uses one.
func (r *Route) installGate(follows bool) error {
	p := r.source.Current()
	rules, err := r.rulesOf(p)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		if rule.Pin != nil { // The greeting does not pass the gate.
			r.Options.Instructions = rule.Pin.Instructions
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
			if err != nil { // A pin that cannot be read lets nothing through, as at the start.
				warn(err.Error() + "; its tools and prompts are refused until the entry has another pin or none, or this is restarted")
				rules = policy.Rule{AllowTools: []string{}, AllowPrompts: []string{}}.AsRules()
				rules = slices.Concat(rules, p.Rules, p.HostRules)
			}
			g.Replace(rules)
		}
		last = p
	}
}
