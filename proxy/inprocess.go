package proxy

import (
	"context"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/mcpconn"
)

// InProcess returns a target that runs a bridge for one host inside this process, with no stdio or
// HTTP in between. It lets a client of one era reach a server of the other.
func InProcess(opts Options) mcpconn.Target {
	return mcpconn.Stateful{Name: opts.Target.String(), Transient: true, Open: func(client mcpconn.Options, notify func(*jsonrpc.Message)) mcpconn.StatefulServer {
		bridgeOpts := opts.forBridge()
		bridgeOpts.OneHost = true
		life, end := context.WithCancel(context.Background())
		s := &inProcess{bridge: bridge.New(bridgeOpts), end: end, client: client}
		s.host = s.bridge.NewHost(life, caller.Operator(), s.traced(notify))
		return s
	}}
}

type inProcess struct {
	bridge *bridge.Bridge
	host   *bridge.Host
	end    context.CancelFunc
	client mcpconn.Options
}

func (s *inProcess) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	tooLarge := &frame.TooLargeError{Limit: s.client.MaxMessage}
	if s.note(true, x.Request); len(x.Request.Raw) > tooLarge.Limit {
		return nil, fault.NotRun(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", frame.WithHint(tooLarge, s.client.NameSetting)))
	}
	related := wait.NewOutlet(s.traced(x.Related))
	defer related.Replace(nil)
	x.Related = func(m *jsonrpc.Message) { related.Send(m) }
	answer := s.host.Handle(ctx, x)
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if s.note(false, answer); answer != nil && len(answer.Raw) > tooLarge.Limit {
		return nil, tooLarge
	}
	return answer, nil
}

func (s *inProcess) Close() {
	s.end()
	s.bridge.Close()
}

func (s *inProcess) traced(receive func(*jsonrpc.Message)) func(*jsonrpc.Message) {
	return func(m *jsonrpc.Message) {
		if s.note(false, m); receive != nil {
			receive(m)
		}
	}
}

func (s *inProcess) note(sent bool, m *jsonrpc.Message) {
	if s.client.Trace != nil && m != nil {
		s.client.Trace(sent, m.Raw)
	}
}
