package caller

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"

	"mcpq/internal/policy"
	"mcpq/internal/wire/mcp"
)

// An Origin says whose request an exchange is. It is made by Operator or From, and is not modified: the methods
// return copies. A nil or zero Origin is nobody, and the gate refuses it, so a layer that loses one opens nothing.
type Origin struct {
	Caller Caller
	// Client tells a caller's hosts apart.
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
	// Hides, if set, reports a name that the client will not be shown, so that it is no clash if two members have it.
	Hides func(list mcp.List, name string) bool
}

// Operator returns the origin of the user who runs mcpq: of a command, of the host on stdio, and of mcpq's own requests.
func Operator() *Origin { return &Origin{isSet: true} }

// From returns the origin of a request that has come to a proxy.
func From(c Caller, client string) *Origin { return &Origin{Caller: c, Client: client, isSet: true} }

// IsSet reports whether the origin is anybody's.
func (o *Origin) IsSet() bool { return o != nil && o.isSet }

// Who returns the caller. The origin may be nil.
func (o *Origin) Who() Caller {
	if o == nil {
		return Caller{}
	}
	return o.Caller
}

// An Owner is equal for the requests that may be shown each other's questions and logs.
type Owner struct{ Caller, Client string }

// Owner returns who may answer the request's questions. The origin may be nil.
func (o *Origin) Owner() Owner {
	if o == nil {
		return Owner{}
	}
	return Owner{o.Caller.Name, o.Client}
}

// Narrowed returns the origin with one more rule. Nobody stays nobody.
func (o *Origin) Narrowed(rule policy.Rule) *Origin {
	if o == nil {
		return nil
	}
	narrowed := *o
	narrowed.Narrowing = append(slices.Clip(o.Narrowing), &rule)
	return &narrowed
}

// Within returns the origin with another scope, and without the rules that have been applied. Nobody stays nobody.
func (o *Origin) Within(scope Scope) *Origin {
	if o == nil || o.Narrowing == nil && o.Scope.isWhole() && scope.isWhole() {
		return o
	}
	return &Origin{Caller: o.Caller, Client: o.Client, Scope: scope, isSet: o.isSet}
}

func (s Scope) isWhole() bool { return s.Members == nil && s.Hides == nil }

// MayReach reports whether the request may be routed to a member. Nobody reaches any.
func (o *Origin) MayReach(member string) bool {
	return o.IsSet() && (o.Scope.Members == nil || slices.Contains(o.Scope.Members, member))
}

// Header carries an origin to a background session, whose socket only the operator can reach.
const Header = "Mcpq-Origin"

// Encode returns the value of Header. It says who is calling, and never has a rule.
func (o *Origin) Encode() string {
	values := url.Values{"caller": {o.Caller.Name}, "label": {o.Caller.Label()}}
	if o.Client != "" { // A client chooses its own name, which may be too long for a header.
		values.Set("client", fmt.Sprintf("%.12x", sha256.Sum256([]byte(o.Client))))
	}
	return values.Encode()
}

// Decode undoes Encode. An empty header is the operator's.
func Decode(header string) *Origin {
	values, _ := url.ParseQuery(header) // Only mcpq writes it.
	return From(Caller{Name: values.Get("caller"), Access: &Access{Name: values.Get("label")}}, values.Get("client"))
}
