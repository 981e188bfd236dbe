package caller

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
)

// followInterval is how often a caller's standing is asked for, since nothing signals an edit to a file.
const followInterval = 250 * time.Millisecond

// ErrLockedOut ends what a caller had open when its access was ended or narrowed.
var ErrLockedOut = error(&fault.Failure{Class: fault.Auth, Message: lockedOut, Public: lockedOut})

const lockedOut = "this caller's access has been changed or ended"

// A Rule says what a caller may do. It is not modified once it is shared, and its zero value allows everything.
type Rule struct {
	Name string
	// A list of what is allowed that is nil allows everything, and one that is empty nothing.
	AllowTools, DenyTools, AllowServers []string
	ReadOnly                            bool
	Rate                                units.Rate
	MaxSessions                         int
}

// LimitsTools reports whether the rule hides any tool by its name or its mark. The rule may be nil.
func (r *Rule) LimitsTools() bool {
	return r != nil && (r.AllowTools != nil || r.DenyTools != nil || r.ReadOnly)
}

// LimitsServers reports whether the rule names the servers that may be used. The rule may be nil.
func (r *Rule) LimitsServers() bool { return r != nil && r.AllowServers != nil }

// AllowsServer reports whether a server or a group's member may be used. The rule may be nil.
func (r *Rule) AllowsServer(name string) bool {
	return !r.LimitsServers() || slices.Contains(r.AllowServers, name)
}

func (r *Rule) orOpen() *Rule {
	if r == nil {
		return new(Rule)
	}
	return r
}

func (r *Rule) hasToolsOf(other *Rule) bool {
	return same(r.AllowTools, other.AllowTools) && same(r.DenyTools, other.DenyTools) && r.ReadOnly == other.ReadOnly
}

func same(a, b []string) bool { return (a == nil) == (b == nil) && slices.Equal(a, b) }

// WithinServer returns the context of a request that has been let through to a
// member. If that is a group too, the rule does not speak of its members.
func WithinServer(ctx context.Context) context.Context {
	c := Of(ctx)
	if !c.Rule.LimitsServers() {
		return ctx
	}
	rule := *c.Rule
	rule.AllowServers, c.Rule = nil, &rule
	return With(ctx, c)
}

// Follow watches over something that the caller has open, until stop is called. It calls
// toolsChanged when the caller's tools have been edited, and end, once, when the caller is no
// longer let in or has other servers: what is open may be a subscription to one that it has lost.
func (c Caller) Follow(toolsChanged func(), end func(cause error)) (stop func()) {
	if c.Current == nil {
		return func() {}
	}
	var timer atomic.Pointer[time.Timer] // A goroutine would cost every short call more.
	var stopped atomic.Bool
	var lookLater func(before *Rule)
	lookLater = func(before *Rule) {
		timer.Store(time.AfterFunc(followInterval, func() {
			now, isLetIn := c.Current()
			switch now = now.orOpen(); {
			case stopped.Load():
			case !isLetIn || !same(now.AllowServers, before.AllowServers):
				end(ErrLockedOut)
			default:
				if !now.hasToolsOf(before) {
					toolsChanged()
				}
				lookLater(now)
			}
		}))
	}
	lookLater(c.Rule.orOpen())
	return func() {
		stopped.Store(true)
		timer.Load().Stop()
	}
}
