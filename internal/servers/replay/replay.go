// Package replay is a server that answers from a recording, in the era in which the recording was made. Package recording has the file format.
package replay

import (
	"context"
	"crypto/rand"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/store/recording"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A server is shared by all the connections to it. It is safe for concurrent use.
type server struct {
	*script
	// questions holds a channel for each open question, keyed by jsonrpc.Key of its id. The channel is closed when the answer arrives.
	questions sync.Map
}

// Target returns a server that replays a recording. The redact function must mask a request's params as the
// recorded ones were, so that they match.
func Target(name string, exchanges []recording.Exchange, redact func(rawjson.Value) rawjson.Value) mcpconn.Target {
	s := &server{script: newScript(exchanges, redact)}
	return mcpconn.Stateful{Name: name, Open: func(mcpconn.Options, func(*jsonrpc.Message)) mcpconn.StatefulServer { return s }}
}

// Close has nothing to stop.
func (s *server) Close() {}

// Exchange implements relay.Upstream.
func (s *server) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	request := x.Request
	if x.MarkSent(); !request.IsRequest() {
		if open, found := s.questions.LoadAndDelete(jsonrpc.Key(request.ID)); found {
			close(open.(chan struct{}))
		}
		return nil, nil
	}
	recorded, err := s.next(request)
	if err != nil && request.Method == mcp.Ping {
		return relay.Respond(request, rawjson.NewObject(), nil)
	} else if err != nil {
		return jsonrpc.NewResponse(request.ID, nil, err), nil
	}
	for _, raw := range recorded.Related {
		if err := s.send(ctx, x, message(raw)); err != nil {
			return nil, err
		}
	}
	if recorded.Answer == nil {
		<-ctx.Done()
		return nil, context.Cause(ctx)
	}
	return mcp.WithSubscriptionID(message(recorded.Answer).WithID(request.ID), request.ID), nil
}

func message(raw rawjson.Value) *jsonrpc.Message {
	messages, _, _ := jsonrpc.Split(raw) // It was parsed when it was read.
	return messages[0]
}

// send replays a recorded message with the id and progress token of the current request. If the message is a question, send waits for the answer.
func (s *server) send(ctx context.Context, x relay.Exchange, m *jsonrpc.Message) error {
	switch token := x.Request.Params.Get(mcp.Meta, mcp.MetaProgressToken); {
	case x.Related == nil, m.Method == mcp.Progress && token == nil:
	case m.Method == mcp.Progress:
		x.Related(m.WithParams(m.Params.With(mcp.MetaProgressToken, token)))
	case !m.IsRequest():
		x.Related(mcp.WithSubscriptionID(m, x.Request.ID))
	default:
		id, answered := rawjson.Quote("replay-"+rand.Text()), make(chan struct{})
		s.questions.Store(jsonrpc.Key(id), answered)
		defer s.questions.Delete(jsonrpc.Key(id))
		x.Related(m.WithID(id))
		_, err := wait.On(ctx, answered)
		return err
	}
	return nil
}
