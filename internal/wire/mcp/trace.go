package mcp

import (
	"strings"

	"mcpq/internal/wire/jsonrpc"
)

// MetaTraceparent is the key in Meta, and HeaderTraceparent the header, of a W3C trace context.
const (
	MetaTraceparent   = "traceparent"
	HeaderTraceparent = "Traceparent"
	// The trace state accompanies a trace context, and holds vendor-specific data.
	MetaTracestate   = "tracestate"
	HeaderTracestate = "Tracestate"
)

// Traceparent returns a request's trace context, if it has a well-formed one.
func Traceparent(request *jsonrpc.Message) string {
	if text := request.Params.Get(Meta, MetaTraceparent).Text(); IsTraceparent(text) {
		return text
	}
	return ""
}

// IsTraceparent reports whether text is a valid traceparent: a version, a trace id, a span id and flags, in hex. An id of all zeros is invalid.
func IsTraceparent(text string) bool {
	return len(text) == 55 && text[2] == '-' && text[35] == '-' && text[52] == '-' &&
		strings.Count(text, "-") == 3 && strings.Trim(text, "0123456789abcdef-") == "" &&
		text[:2] != "ff" && strings.Trim(text[3:35], "0") != "" && strings.Trim(text[36:52], "0") != ""
}

// IsTracestate reports whether text can be passed on as a trace's state.
func IsTracestate(text string) bool {
	const longest = 16 << 10
	return text != "" && len(text) <= longest && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
