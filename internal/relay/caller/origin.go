package caller

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"

	"mcpq/internal/policy"
	"mcpq/internal/wire/mcp"
)

// An Origin identifies who sent an exchange. Create one with Operator or From. It is immutable: its methods
// return copies. The gate refuses a nil or zero Origin, so a layer that forgets to pass one on fails closed.
type Origin struct {
	Caller Caller
	// Client distinguishes the hosts of one caller.
	Client string
	// Narrowing has rules for this request alone, which the next gate applies.
	Narrowing policy.Rules
	// Scope is set by a gate, for the group behind it.
	Scope Scope

	isSet bool
}

// A Scope limits where a group may route a request. The zero Scope is the whole group.
type Scope struct {
	// Members, unless it is nil, has the only members that may be used.
	Members []string
	// Hides, if set, reports whether a name will be hidden from the client. Two members may both offer a hidden name without a conflict.
	Hides func(list mcp.List, name string) bool
}

// Operator returns the origin of the user who runs mcpq. Commands, the stdio host and mcpq's own requests use it.
func Operator() *Origin { return &Origin{isSet: true} }

// From returns the origin of a request that has come to a proxy.
func From(c Caller, client string) *Origin { return &Origin{Caller: c, Client: client, isSet: true} }

// IsSet reports whether the origin was created by Operator or From, as opposed to being nil or zero.
func (o *Origin) IsSet() bool { return o != nil && o.isSet }

// Who returns the caller. The origin may be nil.
func (o *Origin) Who() Caller {
	if o == nil {
		return Caller{}
	}
	return o.Caller
}

// An Owner identifies one client of one caller. Requests with the same Owner may see each other's questions and logs.
type Owner struct{ Caller, Client string }

// Owner returns who may answer the request's questions. The origin may be nil.
func (o *Origin) Owner() Owner {
	if o == nil {
		return Owner{}
	}
	return Owner{o.Caller.Name, o.Client}
}

// Narrowed returns a copy of the origin with one more rule. An unset origin stays unset.
func (o *Origin) Narrowed(rule policy.Rule) *Origin {
	if o == nil {
		return nil
	}
	narrowed := *o
	narrowed.Narrowing = append(slices.Clip(o.Narrowing), &rule)
	return &narrowed
}

// Within returns the origin with a new scope and without its Narrowing rules, which a gate has applied by then. An unset origin stays unset.
func (o *Origin) Within(scope Scope) *Origin {
	if o == nil || o.Narrowing == nil && o.Scope.isWhole() && scope.isWhole() {
		return o
	}
	return &Origin{Caller: o.Caller, Client: o.Client, Scope: scope, isSet: o.isSet}
}

func (s Scope) isWhole() bool { return s.Members == nil && s.Hides == nil }

// MayReach reports whether the request may be routed to a member. It is always false for an unset origin.
func (o *Origin) MayReach(member string) bool {
	return o.IsSet() && (o.Scope.Members == nil || slices.Contains(o.Scope.Members, member))
}

// Header is the HTTP header that carries an origin to a background session. It can be trusted because only the operator can reach that socket.
const Header = "Mcpq-Origin"

// Encode returns the value for Header. It identifies the caller, and never includes a rule.
func (o *Origin) Encode() string {
	values := url.Values{"caller": {o.Caller.Name}, "label": {o.Caller.Label()}}
	if o.Client != "" { // The name is hashed because the client chooses it, and it may be too long for a header.
		values.Set("client", fmt.Sprintf("%.12x", sha256.Sum256([]byte(o.Client))))
	}
	return values.Encode()
}

// Decode parses a value from Encode. An empty header means the operator.
func Decode(header string) *Origin {
	values, _ := url.ParseQuery(header) // Only mcpq writes it.
	return From(Caller{Name: values.Get("caller"), Access: &Access{Name: values.Get("label")}}, values.Get("client"))
}
