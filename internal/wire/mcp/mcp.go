// Package mcp defines the methods, fields and error codes of the Model Context Protocol, with helpers that build and inspect its messages. It
// does no I/O. Connections belong in package mcpconn.
package mcp

import (
	"slices"
	"strings"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// The newest revision of each era.
const (
	ModernVersion = "2026-07-28"
	LegacyVersion = "2025-11-25"
)

// Versions returns the revisions that mcpq speaks, newest first.
func Versions() []string {
	return []string{ModernVersion, LegacyVersion, "2025-06-18", "2025-03-26", "2024-11-05"}
}

// IsLegacy reports whether version is a known revision that begins with initialize.
func IsLegacy(version string) bool {
	return version != ModernVersion && slices.Contains(Versions(), version)
}

// Requests.
const (
	Initialize   = "initialize"
	Discover     = "server/discover"
	Ping         = "ping"
	CallTool     = "tools/call"
	ListTools    = "tools/list"
	ReadResource = "resources/read"
	GetPrompt    = "prompts/get"
	Complete     = "completion/complete"
	Subscribe    = "resources/subscribe"
	Unsubscribe  = "resources/unsubscribe"
	Listen       = "subscriptions/listen"
	SetLogLevel  = "logging/setLevel"
	GetTask      = "tasks/get"
	UpdateTask   = "tasks/update"
	CancelTask   = "tasks/cancel"
	TaskResult   = "tasks/result"
	ListTasks    = "tasks/list"
	Elicit       = "elicitation/create"
	Sample       = "sampling/createMessage"
	ListRoots    = "roots/list"
)

// Notifications.
const (
	Initialized      = "notifications/initialized"
	Cancelled        = "notifications/cancelled"
	Progress         = "notifications/progress"
	Log              = "notifications/message"
	ElicitationDone  = "notifications/elicitation/complete"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	RootsChanged     = "notifications/roots/list_changed"
	ResourceUpdated  = "notifications/resources/updated"
)

// Meta is the member of params and results that holds the keys below.
const Meta = "_meta"

// Keys in Meta.
const (
	MetaProgressToken  = "progressToken"
	MetaVersion        = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo     = "io.modelcontextprotocol/clientInfo"
	MetaCapabilities   = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel       = "io.modelcontextprotocol/logLevel"
	MetaServerInfo     = "io.modelcontextprotocol/serverInfo"
	MetaSubscriptionID = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask    = "io.modelcontextprotocol/related-task"
	// MetaLink is specific to mcpq. On a content block, it holds the resource link that was followed to get the block.
	MetaLink = "mcpq/link"
)

// Error codes that MCP adds to JSON-RPC's.
const (
	CodeResourceNotFound   = -32002 // Only the legacy era has it.
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
	CodeURLElicitation     = -32042 // Only 2025-11-25 has it.
)

// ResultType is the member that tells the modern kinds of result apart.
const ResultType = "resultType"

// Values of ResultType.
const (
	ResultComplete      = "complete"
	ResultInputRequired = "input_required"
	ResultTask          = "task"
)

// Implementation encodes the name and version of a client or server.
func Implementation(name, version string) rawjson.Value {
	return rawjson.NewObject().WithText("name", name).WithText("version", version)
}

// IsModern reports whether a request carries its own protocol version.
func IsModern(request *jsonrpc.Message) bool { return request.Params.Get(Meta, MetaVersion) != nil }

// IsInvocation reports whether a method calls a tool, gets a prompt or reads a resource. It ignores case and surrounding space,
// as a lenient server might.
func IsInvocation(method string) bool {
	method = strings.ToLower(strings.TrimSpace(method))
	return method == CallTool || method == GetPrompt || method == ReadResource
}

// MayAskForInput reports whether a server may ask the client a question while it handles a method.
func MayAskForInput(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource || method == TaskResult
}

// Declares reports whether a client with these capabilities accepts a server's request.
func Declares(capabilities rawjson.Value, request *jsonrpc.Message) bool {
	switch request.Method {
	case Sample:
		return capabilities.Get("sampling").Present()
	case ListRoots:
		return capabilities.Get("roots").Present()
	case Elicit:
		modes := capabilities.Get("elicitation")
		if request.Params.Get("mode").Is("url") {
			return modes.Get("url").Present()
		}
		// An empty capability predates modes, and means forms.
		return modes.Get("form").Present() || modes.Present() && !modes.Get("url").Present()
	default:
		return false
	}
}

// Undeclared returns the error for a request that needs a question for which the client has not declared the capability.
func Undeclared(question *jsonrpc.Message) error {
	name, _, _ := strings.Cut(question.Method, "/")
	capability := rawjson.NewObject()
	if question.Params.Get("mode").Is("url") {
		capability = capability.With("url", rawjson.NewObject())
	}
	return jsonrpc.Errorf(CodeMissingCapability, "this needs %s, which the client does not offer", name).
		WithData(rawjson.NewObject().WithPath(capability, "requiredCapabilities", name))
}

// Severity ranks a log level, from 0 for debug. It is negative for any other word.
func Severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// WantsLog reports whether a client that asked for threshold is sent a message of level.
func WantsLog(threshold, level string) bool {
	return threshold != "" && Severity(level) >= Severity(threshold)
}

// Milliseconds reads a duration such as ttlMs, clamped to between zero and a year.
func Milliseconds(v rawjson.Value) time.Duration {
	const year = 365 * 24 * 60 * 60 * 1000
	return time.Duration(min(max(v.Float(), 0), year) * float64(time.Millisecond))
}

// Completed adds the members that the modern era requires to a method's result.
func Completed(method string, result, serverInfo rawjson.Value) rawjson.Value {
	result = result.WithDefault(ResultType, rawjson.Quote(ResultComplete))
	if isCacheable(method) && result.Get(ResultType).Is(ResultComplete) {
		result = result.WithDefault("ttlMs", rawjson.Int(0)).WithDefault("cacheScope", rawjson.Quote("private"))
	}
	return result.WithPath(serverInfo, Meta, MetaServerInfo)
}

func isCacheable(method string) bool {
	_, isList := ListOf(method)
	return isList || method == Discover || method == ReadResource || method == ListSkills || method == GetSkill || method == ReadDirectory
}

// WithoutMeta removes keys from v's Meta, and Meta itself if that empties it.
func WithoutMeta(v rawjson.Value, keys ...string) rawjson.Value {
	meta := v.Get(Meta)
	rest := meta.Without(keys...)
	switch {
	case len(rest) == len(meta):
		return v
	case rest.Names() == nil:
		return v.Without(Meta)
	default:
		return v.With(Meta, rest)
	}
}

// IsModernError reports whether an error code exists only in the modern era.
func IsModernError(code int) bool {
	return code == CodeHeaderMismatch || code == CodeMissingCapability || code == CodeUnsupportedVersion
}

// ResourceLink is the type of a block of content that only names a resource.
const ResourceLink = "resource_link"
