package mcp

import (
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// CheckModern returns an error if a modern request lacks required metadata, or uses a method that only the legacy era has.
func CheckModern(request *jsonrpc.Message) error {
	meta := request.Params.Get(Meta)
	version := meta.Get(MetaVersion)
	switch {
	case version.Kind() != rawjson.String:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", MetaVersion)
	case !version.Is(ModernVersion):
		return UnsupportedVersion(version.Text(), ModernVersion) // Legacy revisions cannot be requested in _meta.
	case meta.Get(MetaCapabilities).Kind() != rawjson.Object:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", MetaCapabilities)
	}
	switch request.Method {
	case Initialize, Ping, SetLogLevel, Subscribe, Unsubscribe, TaskResult, ListTasks:
		return jsonrpc.MethodNotFound(request.Method)
	case Listen:
		if request.Params.Get("notifications", "taskIds").Present() {
			return RequireTasks(request.Params)
		}
	}
	return nil
}

// UnsupportedVersion is the answer to a request for a revision that is not among the supported ones.
func UnsupportedVersion(requested string, supported ...string) error {
	return jsonrpc.Errorf(CodeUnsupportedVersion, "unsupported protocol version").
		WithData(rawjson.NewObject().With("supported", rawjson.Of(supported)).WithText("requested", requested))
}
