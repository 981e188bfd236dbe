package gate

import (
	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// A Refusal is the error for a request that a rule forbids. Except for a pin mismatch, its message says that the item does not exist.
type Refusal struct {
	error
	Verdict policy.Verdict
}

func (r *Refusal) Unwrap() error { return r.error }

func newRefusal(request *jsonrpc.Message, kind policy.Kind, name string, verdict policy.Verdict) *Refusal {
	var err error
	switch {
	case verdict == policy.NotAsPinned:
		err = NotAsPinned(kind.List(), name)
	case kind == policy.Resource:
		err = mcp.UnknownResource(request, "unknown resource", name)
	case kind == policy.Event:
		err = jsonrpc.Errorf(mcp.CodeNotFound, "unknown event %q", name)
	default:
		err = jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown %s %q", kind, name)
	}
	return &Refusal{err, verdict}
}

// NotAsPinned returns the error for an item that differs from its pin. The message does not say what changed or
// how to accept the change, because a model may read it.
func NotAsPinned(list mcp.List, name string) error {
	return fault.Protocol.Errorf("the %s %q is refused, since it is not as it was pinned", list.Singular(), name)
}
