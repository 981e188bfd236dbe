// Package access says who asked for what, and how that ended.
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

// maxText bounds what a caller can put in one field of a line.
const maxText = 256

// An Outcome is how a request ended.
type Outcome string

// The outcomes. RPCError is the server's no, and Failed is the lack of any answer from it.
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
	// Status is set if the HTTP face turned the request down by itself.
	Status int
}

// Begin returns the entry of a request that has just come.
func Begin(who caller.Caller, request *jsonrpc.Message) Entry {
	e := Entry{Time: time.Now(), Caller: who, Method: request.Method, Traceparent: mcp.Traceparent(request)}
	if name := mcp.NameOf(request); !mcp.IsAboutTask(request.Method) { // A task's id may be all that protects it.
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

// OutcomeOf judges by an answer, which is nil if the request was cancelled.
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

// OutcomeOfStatus judges a refusal by its HTTP status.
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

// Short returns text that a caller chose, at a length that is fit to keep.
func Short(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// Line returns the entry as a line of JSON. A field that is empty is there too, but for the rare ones.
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

// appendTime writes UTC to the millisecond. A layout that asks for those is parsed anew each time, and RFC3339 is not.
func appendTime(line []byte, t time.Time) []byte {
	line = bytes.TrimSuffix(t.UTC().AppendFormat(line, time.RFC3339), []byte("Z"))
	return append(appendThousandths(line, t.Nanosecond()/1e6), 'Z')
}

func appendThousandths(line []byte, n int) []byte {
	return append(line, '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
}
