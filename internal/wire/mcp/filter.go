package mcp

import (
	"slices"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// Filter selects the change notifications that a listener receives.
type Filter struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

// AllLists is the filter for changes to every list.
func AllLists() Filter { return Filter{Tools: true, Prompts: true, Resources: true} }

// FilterOf reads the filter in the params of a Listen request or of its acknowledgement.
func FilterOf(params rawjson.Value) (Filter, error) {
	var filter Filter
	if params.Get("notifications").Decode(&filter) != nil {
		return filter, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "notifications must be a subscription filter")
	}
	return filter, nil
}

// Params returns the params of a Listen request or of its acknowledgement.
func (f Filter) Params() rawjson.Value {
	return rawjson.NewObject().With("notifications", rawjson.Of(f))
}

// Empty reports whether the filter lets nothing through.
func (f Filter) Empty() bool { return !f.Tools && !f.Prompts && !f.Resources && len(f.URIs) == 0 }

// Within returns the part of f that a server with these capabilities can honour.
func (f Filter) Within(capabilities rawjson.Value) Filter {
	f.Tools = f.Tools && capabilities.Get("tools", "listChanged").True()
	f.Prompts = f.Prompts && capabilities.Get("prompts", "listChanged").True()
	f.Resources = f.Resources && capabilities.Get("resources", "listChanged").True()
	if !capabilities.Get("resources", "subscribe").True() {
		f.URIs = nil
	}
	return f
}

// Accepts reports whether the filter lets a notification through.
func (f Filter) Accepts(notification *jsonrpc.Message) bool {
	switch notification.Method {
	case ToolsChanged:
		return f.Tools
	case PromptsChanged:
		return f.Prompts
	case ResourcesChanged:
		return f.Resources
	case ResourceUpdated:
		updated := notification.Params.Get("uri").Text()
		return slices.ContainsFunc(f.URIs, func(uri string) bool { return covers(uri, updated) })
	default:
		return false
	}
}

// covers reports whether updated is the subscribed resource or one of its sub-resources.
func covers(subscribed, updated string) bool {
	n := len(subscribed)
	if n == 0 || len(updated) <= n || updated[:n] != subscribed {
		return updated == subscribed
	}
	return subscribed[n-1] == '/' || updated[n] == '/' || updated[n] == '#'
}

// OnSubscription marks a notification as part of the stream that request id opened.
func OnSubscription(id rawjson.Value, notification *jsonrpc.Message) *jsonrpc.Message {
	return notification.WithParams(notification.Params.WithPath(id, Meta, MetaSubscriptionID))
}

// WithSubscriptionID replaces the subscription id in a notification or an answer, if it has one, with the id that the receiver knows. It ignores
// the method, because extensions open streams too.
func WithSubscriptionID(m *jsonrpc.Message, id rawjson.Value) *jsonrpc.Message {
	differs := func(v rawjson.Value) bool {
		old := v.Get(Meta, MetaSubscriptionID)
		return old != nil && string(old) != string(id)
	}
	switch {
	case differs(m.Params):
		return OnSubscription(id, m)
	case differs(m.Result):
		return m.WithResult(m.Result.WithPath(id, Meta, MetaSubscriptionID))
	default:
		return m
	}
}

// TearDown returns the notification with which a server must end the stream that request id opened.
func TearDown(id rawjson.Value) *jsonrpc.Message {
	return OnSubscription(id, jsonrpc.NewNotification(Cancelled, rawjson.NewObject().With("requestId", id)))
}

// EndOfSubscription returns the answer with which the stream that request id opened ends gracefully.
func EndOfSubscription(id rawjson.Value) *jsonrpc.Message {
	return jsonrpc.NewResponse(id, Completed(Listen, rawjson.NewObject().WithPath(id, Meta, MetaSubscriptionID), nil), nil)
}

// OffSubscription undoes OnSubscription.
func OffSubscription(notification *jsonrpc.Message) *jsonrpc.Message {
	return notification.WithParams(WithoutMeta(notification.Params, MetaSubscriptionID))
}
