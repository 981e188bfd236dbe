package mcpconn

import (
	"mcpq/internal/base/fault"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// These names let another module use every type that this package's API mentions.
type (
	// Value is JSON, kept as the bytes in which it was written. Value(`{"a":1}`) makes
	// one, Get and Text read it, and With returns an edited copy. Nil means absent.
	Value = rawjson.Value
	// ValueKind is a JSON type, named as in JSON Schema.
	ValueKind = rawjson.Kind
	// Message is a JSON-RPC request, notification or response. Raw is the whole of it,
	// and ID, Method, Params, Result and Error are its parts. It is never modified.
	Message = jsonrpc.Message
	// Error is a server's JSON-RPC error, with its Code, Message and Data.
	Error = jsonrpc.Error
	// List is one of the four things that a server lists; see Tools.
	List = mcp.List
	// Filter says which changes to listen for: to the lists of Tools, Prompts and Resources, and to URIs.
	Filter = mcp.Filter
	// ParamHeader is an argument that a tool wants mirrored in an HTTP header.
	ParamHeader = mcp.ParamHeader
	// Origin says on whose behalf a request is made. A program that only calls a server needs none.
	Origin = caller.Origin
	// FailureKind is a class of failure, such as "connection", "auth" or "timeout".
	FailureKind = fault.Kind
)

// Tools describes the list of tools.
func Tools() List { return mcp.Tools() }

// Resources describes the list of resources.
func Resources() List { return mcp.Resources() }

// Templates describes the list of resource templates.
func Templates() List { return mcp.Templates() }

// Prompts describes the list of prompts.
func Prompts() List { return mcp.Prompts() }

// NewRequest builds a request. Nil params are left out.
func NewRequest(id Value, method string, params Value) *Message {
	return jsonrpc.NewRequest(id, method, params)
}

// NewNotification builds a notification. Nil params are left out.
func NewNotification(method string, params Value) *Message {
	return jsonrpc.NewNotification(method, params)
}

// NewResponse builds the answer to request id: err if there is one, and otherwise result.
func NewResponse(id, result Value, err error) *Message { return jsonrpc.NewResponse(id, result, err) }

// KindOf returns the class of an error from this package.
func KindOf(err error) FailureKind { return fault.KindOf(err) }
