package proxy

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"mcpq/internal/relay"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// postModern serves a stateless request. The client cancels it by disconnecting.
func (s *Server) postModern(w http.ResponseWriter, r *http.Request, p post) error {
	request := p.first()
	switch {
	case p.batch || request.IsResponse():
		return refusef(http.StatusBadRequest, "protocol %s takes one request at a time", mcp.ModernVersion)
	case !request.IsRequest():
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	if err := checkHeaders(r.Header, request); err != nil {
		return err
	}
	if err := p.enter(); err != nil {
		return err
	}
	limit := s.working
	if mcp.IsStream(request.Method) {
		limit = s.serving
	}
	ctx, cancel := relay.Until(r.Context(), limit)
	defer cancel(nil)

	box, header := newOutbox(&s.budget), r.Header
	out := s.newReply(w)
	if !acceptsStream(r) && !mcp.IsStream(request.Method) {
		out.unsent = func(*jsonrpc.Message) {}
	}
	if request.Method == mcp.Listen { // The ledger ends the subscription if its caller loses access.
		defer s.bridge.Follow(p.from(), func(notice *jsonrpc.Message) { announce(request, notice, box) }, nil)()
	}
	// Unauthenticated clients can only be distinguished by the name in their clientInfo.
	origin := s.opts.originOf(r, "modern "+request.Params.Get(mcp.Meta, mcp.MetaClientInfo, "name").Text())
	s.respond(out, r, p, box, modernStatus, func() (answer *jsonrpc.Message) {
		defer func() { p.answered(answer) }()
		x := relay.Exchange{Request: request, Related: box.push, Origin: origin}
		return s.bridge.Serve(ctx, x, s.sharedServer(request, header))
	})
	return nil
}

// announce sends a list-changed notification to a subscription, if the subscription's filter accepts it.
func announce(request, notice *jsonrpc.Message, box *outbox) {
	if filter, err := mcp.FilterOf(request.Params); err == nil && filter.Accepts(notice) {
		box.push(mcp.OnSubscription(request.ID, notice))
	}
}

// sharedServer returns an Upstream that sends a modern request over the shared connection, after checking its Mcp-Param headers.
func (s *Server) sharedServer(posted *jsonrpc.Message, header http.Header) relay.Func {
	return func(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
		server, err := s.bridge.Shared(ctx)
		if err != nil {
			return nil, err
		}
		// The headers describe only the posted request. They do not apply if a middleware has replaced it with another call.
		if x.Request == posted && checkParamHeaders(ctx, server.Conn, header, x.Request) != nil {
			server.ForgetTools() // The client may know a newer definition.
			if err := checkParamHeaders(ctx, server.Conn, header, x.Request); err != nil {
				return nil, err
			}
		}
		if x.Request == posted {
			x.Header = paramHeaders(header)
		}
		return server.Modern.Exchange(ctx, x)
	}
}

// paramHeaders returns the Mcp-Param headers, which an intermediary must forward even if it does not recognize them.
func paramHeaders(all http.Header) http.Header {
	params := http.Header{}
	for name, values := range all {
		if strings.HasPrefix(name, mcp.HeaderParam) {
			params[name] = values
		}
	}
	return params
}

// modernStatus returns the HTTP status that the modern era prescribes for an answer.
func modernStatus(answer *jsonrpc.Message) int {
	switch code := answer.ErrorCode(); {
	case code == jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case mcp.IsModernError(code):
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}

// checkHeaders verifies that the MCP headers match the body, so that a gateway that routed the request by its headers was not misled.
func checkHeaders(header http.Header, request *jsonrpc.Message) error {
	if version := request.Params.Get(mcp.Meta, mcp.MetaVersion); version.Kind() == rawjson.String {
		if err := expectHeader(header, mcp.HeaderVersion, version.Text()); err != nil {
			return err
		}
	}
	if err := mcp.CheckModern(request); err != nil {
		return err
	}
	if err := expectHeader(header, mcp.HeaderMethod, request.Method); err != nil {
		return err
	}
	if name := mcp.NameOf(request); name != nil {
		return expectHeader(header, mcp.HeaderName, name.Text())
	}
	return nil
}

func checkParamHeaders(ctx context.Context, conn *mcpconn.Conn, header http.Header, request *jsonrpc.Message) error {
	traits := conn.ToolTraits
	if mcp.IsAboutEvent(request.Method) {
		traits = conn.EventTraits
	} else if request.Method != mcp.CallTool {
		return nil
	}
	arguments := request.Params.Get("arguments")
	for _, param := range traits(ctx, request.Params.Get("name").Text()).Headers {
		want, present := param.Value(arguments)
		if number, err := strconv.ParseFloat(header.Get(param.Header), 64); err == nil &&
			arguments.Get(param.Path...).Kind() == rawjson.Number && strconv.FormatFloat(number, 'f', -1, 64) == want {
			continue // The header may spell 42 as 42.0.
		}
		if !present && header.Values(param.Header) != nil {
			return jsonrpc.Errorf(mcp.CodeHeaderMismatch, "header %s has no argument to match", param.Header)
		}
		if err := expectHeader(header, param.Header, want); present && err != nil {
			return err
		}
	}
	return nil
}

func expectHeader(header http.Header, name, want string) error {
	values := header.Values(name)
	if len(values) != 1 {
		return jsonrpc.Errorf(mcp.CodeHeaderMismatch, "the request needs one %s header", name)
	}
	if got, ok := mcp.DecodeHeader(values[0]); !ok || got != want {
		return jsonrpc.Errorf(mcp.CodeHeaderMismatch, "header %s does not match the body", name)
	}
	return nil
}
