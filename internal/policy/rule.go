// Package policy defines rules: the Rule type, its parser, and the decision whether rules allow an item. It does
// no I/O and holds no state. Looking up definitions and enforcing the verdict belong in package gate.
package policy

import (
	"slices"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A Rule limits what may be seen and used of a server. An entry, a bridge's flags and a caller each have one.
// The zero Rule allows everything. A Rule is not modified once it is shared.
//
// Each list holds globs, in which * stands for any text and ? for one character. An allowlist that is nil
// allows everything, and one that is empty allows nothing. A denylist wins, and ignores case.
type Rule struct {
	// AllowServers holds exact names, not globs. They name members of a group, or the server itself if it is not a group.
	AllowServers   []string `json:"allowServers,omitzero"`
	AllowTools     []string `json:"allowTools,omitzero"`
	DenyTools      []string `json:"denyTools,omitzero"`
	AllowResources []string `json:"allowResources,omitzero"`
	DenyResources  []string `json:"denyResources,omitzero"`
	AllowPrompts   []string `json:"allowPrompts,omitzero"`
	DenyPrompts    []string `json:"denyPrompts,omitzero"`
	AllowEvents    []string `json:"allowEvents,omitzero"`
	DenyEvents     []string `json:"denyEvents,omitzero"`
	// ReadOnly allows only the tools that are marked read-only.
	ReadOnly bool `json:"readOnly,omitzero"`

	// The fields below are set by mcpq, and have no key in a file.

	// OnlyNamed denies every kind that has no allowlist. Resources that an allowed tool links to are still allowed.
	OnlyNamed bool `json:"-"`
	// HideAppOnly hides the tools that are meant to be called from an app's view, not by a model.
	HideAppOnly bool `json:"-"`
	// WithholdRoots stops the client's roots from reaching the server.
	WithholdRoots bool `json:"-"`
	// Pin, if set, allows only the tools and prompts whose definitions match the snapshot that the user accepted.
	Pin Pin `json:"-"`
}

// A Pin checks a server's definitions against a snapshot.
type Pin interface {
	Accepts(kind Kind, definition rawjson.Value) bool
	// Instructions returns the instructions that the client should see, given the ones that the server sent.
	Instructions(given rawjson.Value) rawjson.Value
}

// Kind is a kind of thing that a server offers. A skill is a resource.
type Kind string

// The kinds.
const (
	Tool     Kind = "tool"
	Resource Kind = "resource"
	Prompt   Kind = "prompt"
	Event    Kind = "event"
)

// List returns the MCP list that contains items of this kind.
func (k Kind) List() mcp.List {
	switch k {
	case Tool:
		return mcp.Tools()
	case Prompt:
		return mcp.Prompts()
	case Event:
		return mcp.Events()
	default:
		return mcp.Resources()
	}
}

// Globs returns the rule's allowlist and denylist for a kind.
func (r *Rule) Globs(kind Kind) (allow, deny []string) {
	switch kind {
	case Tool:
		return r.AllowTools, r.DenyTools
	case Prompt:
		return r.AllowPrompts, r.DenyPrompts
	case Event:
		return r.AllowEvents, r.DenyEvents
	default:
		return r.AllowResources, r.DenyResources
	}
}

// ForCaller returns a copy of the rule with the defaults for a proxy's callers: a tool allowlist turns on
// OnlyNamed, and roots are withheld unless passRoots is set.
func (r Rule) ForCaller(passRoots bool) *Rule {
	r.OnlyNamed, r.WithholdRoots = r.AllowTools != nil, !passRoots
	return &r
}

// Limits reports whether the rule can hide anything of a kind.
func (r *Rule) Limits(kind Kind) bool {
	allow, deny := r.Globs(kind)
	return allow != nil || len(deny) > 0 || r.AllowServers != nil || r.OnlyNamed || r.ReadsDefinition(kind)
}

// LimitsAnything reports whether the rule can hide anything at all.
func (r *Rule) LimitsAnything() bool {
	return r.Limits(Tool) || r.Limits(Resource) || r.Limits(Prompt) || r.Limits(Event)
}

// ReadsDefinition reports whether the rule needs an item's definition to decide on it.
func (r *Rule) ReadsDefinition(kind Kind) bool {
	return kind == Tool && (r.ReadOnly || r.HideAppOnly) || r.Pin != nil && (kind == Tool || kind == Prompt)
}

// ReadsOwnNames reports whether the rule needs to know which member has an item, and under which name.
func (r *Rule) ReadsOwnNames(kind Kind) bool {
	_, deny := r.Globs(kind)
	return len(deny) > 0
}

// AsRules returns a Rules with only this rule, or nil if the rule allows everything.
func (r Rule) AsRules() Rules {
	if !r.LimitsAnything() {
		return nil
	}
	return Rules{&r}
}

// Rules is a set of rules. An item is allowed only if every rule allows it.
type Rules []*Rule

// Limits reports whether any of the rules can hide anything of a kind.
func (rs Rules) Limits(kind Kind) bool {
	return slices.ContainsFunc(rs, func(r *Rule) bool { return r.Limits(kind) })
}

// Servers returns the servers that all the rules allow, or nil if none of them names any.
func (rs Rules) Servers() (allowed []string) {
	for _, r := range rs {
		switch {
		case r.AllowServers == nil:
		case allowed == nil:
			allowed = r.AllowServers
		default:
			allowed = slices.DeleteFunc(slices.Clone(allowed), func(name string) bool { return !slices.Contains(r.AllowServers, name) })
		}
	}
	return allowed
}

// Changes returns the list_changed notification methods for the lists that may differ between rs and other.
func (rs Rules) Changes(other Rules) (methods []string) {
	for _, kind := range []Kind{Tool, Prompt, Resource} {
		if !slices.EqualFunc(rs.limiting(kind), other.limiting(kind), func(a, b *Rule) bool { return a.agreesOn(kind, b) }) {
			methods = append(methods, kind.List().Changed())
		}
	}
	return methods
}

func (rs Rules) limiting(kind Kind) Rules {
	return slices.DeleteFunc(slices.Clone(rs), func(r *Rule) bool { return !r.Limits(kind) })
}

func (r *Rule) agreesOn(kind Kind, other *Rule) bool {
	same := func(a, b []string) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }
	allow, deny := r.Globs(kind)
	otherAllow, otherDeny := other.Globs(kind)
	return same(allow, otherAllow) && slices.Equal(deny, otherDeny) && same(r.AllowServers, other.AllowServers) &&
		r.OnlyNamed == other.OnlyNamed && r.Pin == other.Pin && (kind != Tool || r.ReadOnly == other.ReadOnly)
}
