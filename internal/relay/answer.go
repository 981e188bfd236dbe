package relay

import (
	"errors"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

var (
	// ErrShuttingDown ends the requests of a bridge that is being stopped.
	ErrShuttingDown = errors.New("the bridge is shutting down")
	// ErrHostGone is the answer to a server's question when the host is no longer there to be asked.
	ErrHostGone = errors.New("the client has gone")
)

// Respond turns a result or an error into what an Upstream returns.
func Respond(request *jsonrpc.Message, result rawjson.Value, err error) (*jsonrpc.Message, error) {
	if err != nil {
		return nil, err
	}
	return jsonrpc.NewResponse(request.ID, result, nil), nil
}

// Failure builds the response to a request that ended with err instead of an answer from the server.
func Failure(request *jsonrpc.Message, err error) *jsonrpc.Message {
	if mcp.IsStream(request.Method) && errors.Is(err, ErrShuttingDown) {
		return mcp.EndOfSubscription(request.ID)
	}
	// A refused handshake and a failed task wrap the server's own error, which the host should see.
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		err = rpc
	}
	return jsonrpc.NewResponse(request.ID, nil, err)
}

// NotDeclared returns the error for a question that needs a capability that the client has not declared.
func NotDeclared(question *jsonrpc.Message) error {
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the client does not support this %s request", question.Method)
}
