package mcpconn

import (
	"context"
	"errors"
	"net/http"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Target says where a server is: a Command, an Endpoint, or InProcess, Stateful or a Pipe.
type Target interface {
	// String names the target without its credentials.
	String() string
	dial(ctx context.Context, hooks transportHooks) (transport, error)
}

// Exchange is one request, with the callbacks and metadata that go with it.
type Exchange struct {
	Request *jsonrpc.Message
	// Related receives the notifications and server requests that belong to the
	// request, one at a time and in order, and never once the exchange is over.
	// While it blocks, it may hold up other exchanges.
	Related func(*jsonrpc.Message)
	// Sent, if set, is called once later messages can no longer overtake the
	// request. It may be called again, or never if the exchange fails.
	Sent func()
	// Origin says on whose behalf the request is made. It also distinguishes the clients of a shared connection.
	Origin *Origin
	// Header is added to the request if it is sent over Streamable HTTP.
	Header http.Header
}

// ExchangeFunc has the form of Conn.Exchange.
type ExchangeFunc = func(context.Context, Exchange) (*jsonrpc.Message, error)

// MarkSent calls Sent, if it is set.
func (x Exchange) MarkSent() {
	if x.Sent != nil {
		x.Sent()
	}
}

// A transport carries messages to and from one server. It leaves choosing the era and reconnecting to
// the Conn. Its methods are safe for concurrent use.
type transport interface {
	// exchange returns the answer to a request. If ctx ends first, it cancels
	// the request on the server and returns the cause.
	exchange(ctx context.Context, x Exchange) (*jsonrpc.Message, error)
	// send delivers a notification or a response.
	send(ctx context.Context, m *jsonrpc.Message) error
	kind() Transport
	// transient reports whether the server forgets its tasks when the transport closes.
	transient() bool
	// close ends the transport and whatever it started. It may be called again.
	close()
}

// transportHooks is how a transport reports to its connection.
type transportHooks struct {
	*Options
	// receive is called with the messages that the transport cannot match to an exchange.
	receive func(*jsonrpc.Message)
	// retryTime returns how long to wait for a server that is down.
	retryTime func() time.Duration
	// resumed reports that a stream of notifications is open again, and may have missed some.
	resumed func()
	// knownTool returns a tool's definition, or nil. It sends nothing.
	knownTool func(name string) rawjson.Value
	// lost reports that the transport can carry no more messages. Calling it cancels alive.
	lost  func(error)
	alive context.Context //nolint:containedctx // It is the transport's own life.
}

// Transport names a way of carrying messages.
type Transport string

// The transports.
const (
	TransportAuto      Transport = "auto" // Detect whether the server speaks Streamable HTTP or HTTP+SSE.
	TransportHTTP      Transport = "http"
	TransportSSE       Transport = "sse"
	TransportStdio     Transport = "stdio"
	TransportInProcess Transport = "built-in"
)

// notRunError is a failure that is known to have come before the server acted
// on the request, which can therefore be sent again.
type notRunError struct{ error }

func (e notRunError) Unwrap() error { return e.error }

func isNotRun(err error) bool {
	_, notRun := errors.AsType[notRunError](err)
	return notRun
}

// sessionRejected marks err as a rejection of the session id, so that the message is retried in a new session.
func sessionRejected(err error) error { return notRunError{unreachableError{err}} }

// Cancellation is a context cancellation cause. It makes the connection forward the host's own
// notifications/cancelled to the server, instead of creating one.
type Cancellation struct{ Notice *jsonrpc.Message }

func (Cancellation) Error() string { return "cancelled by the client" }

// cancelNotice returns the notification that cancels request, or nil for the
// opening requests, which must not be cancelled.
func cancelNotice(ctx context.Context, request *jsonrpc.Message) *jsonrpc.Message {
	if request.Method == mcp.Initialize || request.Method == mcp.Discover {
		return nil
	}
	cause := context.Cause(ctx)
	if host, ok := errors.AsType[Cancellation](cause); ok {
		return host.Notice.WithParams(host.Notice.Params.With("requestId", request.ID))
	}
	params := rawjson.NewObject().With("requestId", request.ID).WithText("reason", cause.Error())
	return jsonrpc.NewNotification(mcp.Cancelled, params)
}
