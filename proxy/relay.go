// Package proxy offers any server to any host: on stdio, or over HTTP.
//
// Both faces feed one relay. Where host and server speak the same era and the
// host has the server to itself, messages pass unchanged. Otherwise a guest
// stands in for the server's side of a legacy session, or a modernizer for the
// modern side of a legacy server.
package proxy

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Options say which server to offer, and how.
type Options struct {
	Target mcpconn.Target
	// Conn is the template for every connection to the server.
	Conn  mcpconn.Options
	Tools ToolFilter
	// Timeout, if set, bounds every request but a subscription.
	Timeout time.Duration
	// Ping, if set, is how often a legacy session is pinged to keep it alive.
	Ping time.Duration
	// Roots, if set, is the result of roots/list on a shared connection.
	Roots   rawjson.Value
	Sharing Sharing
	// Redact, if set, masks credentials in the failures that hosts are told of.
	Redact func(string) string
	Log    *slog.Logger
}

// Sharing says which hosts share a connection. Modern ones always do.
type Sharing int

// The degrees of sharing.
const (
	// ShareNothing gives each legacy session a connection of its own.
	ShareNothing Sharing = iota
	// ShareByEra puts legacy sessions on one connection.
	ShareByEra
	// ShareAll keeps to one connection even if the server speaks both eras, and
	// shares resource reads too. It suits callers who are all the same person.
	ShareAll
)

var (
	errShuttingDown = errors.New("the bridge is shutting down")
	errSessionEnded = errors.New("the session has ended")
)

// relay is what the two faces have in common.
type relay struct {
	Options
	// oneHost is set on stdio, where nobody else's ids can clash with the host's.
	oneHost bool
	// hidesStderr is set where the callers are not the operator.
	hidesStderr bool
	life        context.Context
	end         context.CancelCauseFunc
	chores      sync.WaitGroup
	workers     workers
	losses      atomic.Int64

	upstreams upstreams
	owners    taskOwners
	reads     sharedReads
}

func newRelay(opts Options, oneHost bool) *relay {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	r := &relay{Options: opts, oneHost: oneHost, workers: make(workers), upstreams: upstreams{private: map[*upstream]bool{}}}
	r.life, r.end = context.WithCancelCause(context.Background())
	return r
}

// close ends every connection, and waits for the children to be gone.
func (r *relay) close() {
	r.upstreams.mu.Lock()
	r.end(errShuttingDown)
	r.upstreams.mu.Unlock()
	r.chores.Wait()
}

type exchangeFunc func(context.Context, mcpconn.Exchange) (*jsonrpc.Message, error)

// serve applies the rules that hold in every era, around forward. It returns
// the request's one answer, or nil if the host cancelled it.
func (r *relay) serve(ctx context.Context, caller string, x mcpconn.Exchange, forward exchangeFunc) *jsonrpc.Message {
	if r.Timeout > 0 && x.Request.Method != mcp.Listen {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout,
			fault.Timeout.Errorf("the server did not answer within %s", units.FormatDuration(r.Timeout)))
		defer cancel()
	}
	answer, err := r.admitAndForward(ctx, caller, x, forward)
	if _, cancelled := errors.AsType[mcpconn.Cancellation](context.Cause(ctx)); cancelled {
		return nil
	}
	if err != nil {
		return r.withoutSecrets(failure(x.Request, err))
	}
	r.owners.record(caller, x.Request, answer)
	return r.withoutSecrets(r.Tools.hide(x.Request, answer))
}

// withoutSecrets edits a failure that arose in mcpq, here or in a bridge or
// session further on. A server's own errors pass unchanged.
func (r *relay) withoutSecrets(answer *jsonrpc.Message) *jsonrpc.Message {
	if answer.Error == nil {
		return answer
	}
	failure := jsonrpc.DecodeError(answer.Error)
	if failure.Relayed() == nil {
		return answer
	}
	message := failure.Message
	if rest, cut := mcpconn.WithoutStderr(message); cut && r.hidesStderr {
		r.Log.Error("a request failed", "error", message)
		message = rest + "; the proxy's log has its stderr"
	}
	if r.Redact != nil {
		message = r.Redact(message)
	}
	return answer.WithError(answer.Error.WithText("message", message))
}

func (r *relay) admitAndForward(ctx context.Context, caller string, x mcpconn.Exchange, forward exchangeFunc) (*jsonrpc.Message, error) {
	if err := r.Tools.admit(x.Request); err != nil {
		return nil, err
	}
	if err := r.owners.admit(caller, x.Request); err != nil {
		return nil, err
	}
	if r.Sharing == ShareAll {
		x.Owner = ""
		return r.reads.exchange(ctx, r, x, forward)
	}
	return forward(ctx, x)
}

// failure is the answer to a request that the server did not answer.
func failure(request *jsonrpc.Message, err error) *jsonrpc.Message {
	if request.Method == mcp.Listen && errors.Is(err, errShuttingDown) {
		return mcp.EndOfSubscription(request.ID)
	}
	// A refused handshake and a failed task wrap the server's own error, which the host should see.
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		err = rpc
	}
	return jsonrpc.NewResponse(request.ID, nil, err)
}

// respond makes an exchangeFunc's results out of a result or an error.
func respond(request *jsonrpc.Message, result rawjson.Value, err error) (*jsonrpc.Message, error) {
	if err != nil {
		return nil, err
	}
	return jsonrpc.NewResponse(request.ID, result, nil), nil
}

// checkModern refuses a modern request that lacks what every one must carry.
func checkModern(request *jsonrpc.Message) error {
	meta := request.Params.Get(mcp.Meta)
	version := meta.Get(mcp.MetaVersion)
	switch {
	case version.Kind() != rawjson.String:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", mcp.MetaVersion)
	case !version.Is(mcp.ModernVersion):
		return unsupportedVersion(version.Text(), mcp.ModernVersion) // the others cannot be named in _meta
	case meta.Get(mcp.MetaCapabilities).Kind() != rawjson.Object:
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta lacks %s", mcp.MetaCapabilities)
	}
	switch request.Method {
	case mcp.Initialize, mcp.Ping, mcp.SetLogLevel, mcp.Subscribe, mcp.Unsubscribe, mcp.TaskResult, mcp.ListTasks:
		return jsonrpc.MethodNotFound(request.Method)
	default:
		return nil
	}
}

func unsupportedVersion(requested string, supported ...string) error {
	return jsonrpc.Errorf(mcp.CodeUnsupportedVersion, "unsupported protocol version").
		WithData(rawjson.NewObject().With("supported", rawjson.Of(supported)).WithText("requested", requested))
}
