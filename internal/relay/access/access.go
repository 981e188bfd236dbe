// Package access defines the entries of a bridge's access log: who made a request, what it asked for, and how it
// ended. It builds and formats entries. Package bridge decides when to record one.
package access

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxText is the most bytes of caller-supplied text that one field of a log line may hold.
const maxText = 256

// An Outcome is how a request ended.
type Outcome string

// The outcomes. RPCError means that the server answered with an error, and Failed that it did not answer at all.
const (
	OK        Outcome = "ok"
	ToolError Outcome = "tool_error"
	RPCError  Outcome = "rpc_error"
	Denied    Outcome = "denied"
	Cancelled Outcome = "cancelled"
	Failed    Outcome = "failed"
)

// An Entry is one request that has ended.
type Entry struct {
	Time                 time.Time
	Caller               caller.Caller
	Server, Method, Name string
	Outcome              Outcome
	Took                 time.Duration
	Traceparent          string
	// Status is the HTTP status, set only if the proxy's HTTP layer rejected the request itself.
	Status int
}

// Begin starts the entry for a request that has just arrived.
func Begin(who caller.Caller, request *jsonrpc.Message) Entry {
	e := Entry{Time: time.Now(), Caller: who, Method: request.Method, Traceparent: mcp.Traceparent(request)}
	if name := mcp.NameOf(request); !mcp.IsAboutTask(request.Method) { // A task id is not logged, since it may be the task's only protection.
		e.Name = name.Text()
	}
	switch request.Method {
	case mcp.ReadResource, mcp.Subscribe, mcp.Unsubscribe:
		e.Name = withoutSecrets(request.Params.Get("uri").Text())
	}
	return e
}

// withoutSecrets leaves out the parts of a URI that hold credentials or arguments.
func withoutSecrets(uri string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		uri = uri[:end]
	}
	scheme, rest, hasHost := strings.Cut(uri, "://")
	host, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(host, "@"); hasHost && at >= 0 {
		return scheme + "://" + rest[at+1:]
	}
	return uri
}

// OutcomeOf returns the outcome for a response. A nil response means that the request was cancelled.
func OutcomeOf(answer *jsonrpc.Message) Outcome {
	switch {
	case answer == nil:
		return Cancelled
	case answer.Error != nil && jsonrpc.DecodeError(answer.Error).Relayed() != nil:
		return Failed
	case answer.Error != nil:
		return RPCError
	case answer.Result.Get("isError").True():
		return ToolError
	default:
		return OK
	}
}

// OutcomeOfStatus returns the outcome for a request that was rejected with an HTTP status.
func OutcomeOfStatus(status int) Outcome {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusTooManyRequests:
		return Denied
	case status >= http.StatusInternalServerError:
		return Failed
	default:
		return RPCError
	}
}

// Short truncates caller-supplied text to a length that is safe to log.
func Short(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// Line returns the entry as one line of JSON. Empty fields are included, except for subject, status and traceparent.
func (e Entry) Line() []byte {
	line := append(appendTime(append(make([]byte, 0, maxText), `{"time":"`...), e.Time), '"')
	add := func(lead, text string) { line = rawjson.AppendQuote(append(line, lead...), text) }
	add(`,"caller":`, e.Caller.Label())
	if subject := e.Caller.Claims.Get("sub").Text(); subject != "" {
		add(`,"subject":`, Short(subject))
	}
	add(`,"server":`, e.Server)
	add(`,"method":`, e.Method)
	add(`,"name":`, e.Name)
	add(`,"outcome":`, string(e.Outcome))
	line = appendThousandths(strconv.AppendInt(append(line, `,"ms":`...), e.Took.Milliseconds(), 10), int(e.Took.Microseconds()%1000))
	if e.Status != 0 {
		line = strconv.AppendInt(append(line, `,"status":`...), int64(e.Status), 10)
	}
	if e.Traceparent != "" {
		add(`,"traceparent":`, e.Traceparent)
	}
	return append(line, "}\n"...)
}

// appendTime appends t in UTC with milliseconds. It adds the milliseconds itself, because package time has a
// fast path for RFC3339 but parses a custom layout on every call.
func appendTime(line []byte, t time.Time) []byte {
	line = bytes.TrimSuffix(t.UTC().AppendFormat(line, time.RFC3339), []byte("Z"))
	return append(appendThousandths(line, t.Nanosecond()/1e6), 'Z')
}

func appendThousandths(line []byte, n int) []byte {
	return append(line, '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
}
