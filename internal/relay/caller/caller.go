// Package caller says on whose behalf a request is made.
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

// Caller is whoever a proxy has let in. The zero Caller is anybody: the one
// caller that there is without authentication.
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

// Label returns what the operator calls the caller. Many callers may match one entry, and so have one label.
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

// Refreshed returns the caller with its access as it is now. It fails if the caller
// is no longer let in, or has lost a server on which it may have work.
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
