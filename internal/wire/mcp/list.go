package mcp

import (
	"slices"
	"strings"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// List describes something that a server lists.
type List struct {
	Name       string // Name is the word that users type.
	Method     string
	Member     string // Member is the member of the result that holds the items.
	Key        string // Key is the member that identifies an item.
	Capability string
}

// Tools describes the list of tools.
func Tools() List { return List{"tools", ListTools, "tools", "name", "tools"} }

// Resources describes the list of resources.
func Resources() List { return List{"resources", "resources/list", "resources", "uri", "resources"} }

// Templates describes the list of resource templates.
func Templates() List {
	return List{"templates", "resources/templates/list", "resourceTemplates", "uriTemplate", "resources"}
}

// Prompts describes the list of prompts.
func Prompts() List { return List{"prompts", "prompts/list", "prompts", "name", "prompts"} }

// Lists returns the four lists of the core protocol.
func Lists() [4]List { return [...]List{Tools(), Resources(), Templates(), Prompts()} }

// ListOf returns the list that method fetches.
func ListOf(method string) (List, bool) {
	for _, list := range Lists() {
		if list.Method == method {
			return list, true
		}
	}
	return List{}, false
}

// Singular returns the word for one item.
func (l List) Singular() string { return strings.TrimSuffix(l.Name, "s") }

// Changed returns the notification that says that the list has changed.
func (l List) Changed() string { return "notifications/" + l.Capability + "/list_changed" }

// IsReadOnly reports whether a tool is marked as changing nothing.
func IsReadOnly(tool rawjson.Value) bool { return tool.Get("annotations", "readOnlyHint").True() }

// IsIdempotent reports whether a tool is marked as doing no harm if a call runs twice.
func IsIdempotent(tool rawjson.Value) bool {
	return IsReadOnly(tool) || tool.Get("annotations", "idempotentHint").True()
}

// UnknownTool is the answer to a call of a tool that does not exist, or is hidden.
func UnknownTool(name string) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %q", name)
}

// IsAppOnly reports whether a tool is meant only for a person in an app's view, and not for a model.
func IsAppOnly(tool rawjson.Value) bool {
	visibility := tool.Get(Meta, "ui", "visibility")
	return visibility.Kind() == rawjson.Array && !slices.Contains(visibility.Strings(), "model")
}

// UnknownResource is the answer to a request for a resource that does not exist, or is hidden. Each era has its own code for that.
func UnknownResource(request *jsonrpc.Message, message, uri string) error {
	code := CodeResourceNotFound
	if IsModern(request) {
		code = jsonrpc.CodeInvalidParams
	}
	return jsonrpc.Errorf(code, "%s %s", message, uri).WithData(rawjson.NewObject().WithText("uri", uri))
}
