// Package caller identifies who a request is made for: the Caller that a proxy admitted, and the Origin that
// every exchange carries. It does not authenticate anyone or enforce rules.
package caller

import (
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/policy"
	"mcpq/internal/wire/rawjson"
)

const lockedOut = "this caller's access has been changed or ended"

// ErrLockedOut ends the work of a caller whose access was ended or narrowed.
var ErrLockedOut error = &fault.Failure{Class: fault.Auth, Message: lockedOut, Public: lockedOut}

// Caller is a person or program that a proxy has admitted. The zero Caller is the anonymous caller, which all
// clients share when there is no authentication.
type Caller struct {
	// Name is the same for all of a caller's requests, and no other caller has it.
	Name string
	// Scopes and Claims are those of the caller's token, if it has any.
	Scopes []string
	Claims rawjson.Value
	// Access, if set, says what the caller may do.
	Access *Access
	// Current, if set, returns the caller's access as it is now, or false once the caller is no longer let in.
	Current func() (*Access, bool)
}

// Access is what one entry of a callers file allows. It is not modified once it is shared, and its zero value allows everything.
type Access struct {
	Name        string
	Rule        policy.Rule
	Rate        units.Rate
	MaxSessions int
}

// Label returns the caller's display name: the name of its entry in the callers file, or else Name. Callers that
// match the same entry share a label.
func (c Caller) Label() string {
	if c.Access != nil && c.Access.Name != "" {
		return c.Access.Name
	}
	return c.Name
}

// IsKnown reports whether the caller was authenticated.
func (c Caller) IsKnown() bool { return c.Name != "" }

// Rule returns the caller's rule, which is the zero one if it has none.
func (c Caller) Rule() policy.Rule {
	if c.Access == nil {
		return policy.Rule{}
	}
	return c.Access.Rule
}

// Refreshed returns the caller with its current access. It returns ErrLockedOut if the caller is no longer
// admitted, or has lost access to a server on which it may have running work.
func (c Caller) Refreshed() (Caller, error) {
	if c.Current == nil {
		return c, nil
	}
	had, isLetIn := c.Rule().AllowServers, false
	c.Access, isLetIn = c.Current()
	has := c.Rule().AllowServers
	if !isLetIn || has != nil && (had == nil || slices.ContainsFunc(had, func(name string) bool { return !slices.Contains(has, name) })) {
		return c, ErrLockedOut
	}
	return c, nil
}
