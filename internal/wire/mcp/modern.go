package mcp

import (
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// CheckModern refuses a modern request that lacks what every one must carry.
func CheckModern(request *jsonrpc.Message) error {
	meta := request.Params.Get(Meta)
	version := meta.Get(MetaVersion)
	switch {
	case version.Kind() != rawjson.String:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", MetaVersion)
	case !version.Is(ModernVersion):
		return UnsupportedVersion(version.Text(), ModernVersion) // The others cannot be named in _meta.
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
