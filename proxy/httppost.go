package proxy

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpq/internal/relay/caller"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxInitialize limits the size of an initialize request, which stays in memory for as long as its session lasts.
const maxInitialize = 1 << 20

// A post is the messages of one POST request, together with its admission.
type post struct {
	messages []*jsonrpc.Message
	batch    bool
	request  *http.Request
	*admission
}

// newPost returns a post whose body has not been read yet. The caller must release it.
func (s *Server) newPost(r *http.Request) post {
	return post{request: r, admission: s.newAdmission(callerOf(r))}
}

func (p post) from() caller.Caller { return callerOf(p.request) }

func (p post) first() *jsonrpc.Message { return p.messages[0] }

func (p post) opensSession() bool { return p.first().Method == mcp.Initialize && !p.batch }

func (p post) needsAnswer() bool {
	return slices.ContainsFunc(p.messages, func(m *jsonrpc.Message) bool { return m.IsRequest() || !m.Valid() })
}

// relieves reports whether the post contains only answers and cancellations, which end work and add none.
func (p post) relieves() bool {
	return !slices.ContainsFunc(p.messages, func(m *jsonrpc.Message) bool {
		return !m.Valid() || !m.IsResponse() && (m.Method != mcp.Cancelled || m.IsRequest())
	})
}

func (s *Server) post(w http.ResponseWriter, r *http.Request) {
	p := s.newPost(r)
	defer p.release()
	if !s.readPost(w, r, &p) {
		return
	}
	var err error
	version, hasSession := r.Header.Get(mcp.HeaderVersion), r.Header[mcp.HeaderSession] != nil
	switch {
	case mcp.IsModern(p.first()), version != "" && !mcp.IsLegacy(version) && !hasSession && !p.opensSession(),
		version == mcp.ModernVersion:
		err = s.postModern(w, r, p)
	case p.opensSession():
		err = s.postInitialize(w, r, p)
	case !hasSession && s.sharesLegacy:
		err = s.postWithoutSession(w, r, p)
	default:
		err = s.postInSession(w, r, p)
	}
	if err != nil {
		s.refuse(w, r, p.first(), err)
	}
}

// readPost reads and parses the body into p. If it returns false, it has already written a refusal.
func (s *Server) readPost(w http.ResponseWriter, r *http.Request, p *post) bool {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // A broken connection fails the read.
	body, err := s.readBody(r, p.admission)
	if p.endUpload(); err != nil {
		s.refuseUnread(w, r, err)
		return false
	}
	_ = control.SetReadDeadline(time.Time{}) // That fails only on a connection that has broken.
	s.trace.note(false, body)
	p.messages, p.batch, err = jsonrpc.Split(body)
	switch {
	case err != nil:
		s.refuse(w, r, nil, jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err))
	case !p.batch && !p.first().Valid():
		s.refuse(w, r, nil, refusef(http.StatusBadRequest, "not a JSON-RPC 2.0 message"))
	case p.opensSession() && len(body) > maxInitialize:
		s.refuse(w, r, p.first(), refusef(http.StatusRequestEntityTooLarge, "the initialize request is larger than the limit of %s", units.FormatSize(maxInitialize)))
	case len(body) <= smallBody && (s.budget.isExceeded() || p.isOverShare) && !p.relieves():
		s.refuse(w, r, p.first(), p.overBudget())
	default:
		for i, m := range p.messages {
			p.messages[i] = withTraceparent(r, m)
		}
		if err = s.checkRate(*p); err == nil {
			return true
		}
		s.refuse(w, r, p.first(), err)
	}
	return false
}

// withTraceparent copies the trace context from the HTTP headers into the request's _meta, so that it is passed on over any transport.
func withTraceparent(r *http.Request, m *jsonrpc.Message) *jsonrpc.Message {
	trace := r.Header.Get(mcp.HeaderTraceparent)
	if !mcp.IsTraceparent(trace) || !m.IsRequest() || !m.Valid() || m.Params.Get(mcp.Meta, mcp.MetaTraceparent) != nil ||
		m.Params != nil && m.Params.Kind() != rawjson.Object {
		return m
	}
	params := m.Params.WithPath(rawjson.Quote(trace), mcp.Meta, mcp.MetaTraceparent)
	if state := strings.Join(r.Header.Values(mcp.HeaderTracestate), ","); mcp.IsTracestate(state) {
		params = params.WithPath(rawjson.Quote(state), mcp.Meta, mcp.MetaTracestate)
	}
	return m.WithParams(params)
}

// checkRate enforces the caller's rate limit. It counts only the use of tools, prompts and resources,
// and not the messages that a host sends automatically, such as lists and pings.
func (s *Server) checkRate(p post) error {
	who, uses := p.from(), 0
	if who.Access == nil || who.Access.Rate.Count == 0 {
		return nil
	}
	for _, m := range p.messages {
		if mcp.IsInvocation(m.Method) {
			uses++
		}
	}
	if uses > who.Access.Rate.Count {
		return refusef(http.StatusBadRequest, "this caller may make %d calls at once; send a smaller batch", who.Access.Rate.Count)
	}
	if wait := s.rates.Take(who.Name, who.Access.Rate, uses); wait > 0 {
		err := jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "this caller is over its rate limit; try again in %s", units.FormatDuration(wait.Truncate(time.Second)+time.Second))
		return &refusal{http.StatusTooManyRequests, err, wait}
	}
	return nil
}

func (s *Server) readBody(r *http.Request, t *admission) (body []byte, err error) {
	// This also blocks the forms that a web page can post without a CORS preflight.
	if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return nil, refusef(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	if r.ContentLength <= int64(s.opts.Body) {
		err = t.cover(int(r.ContentLength))
	}
	if err == nil {
		body, err = frame.ReadAll(&meteredBody{Reader: r.Body, admission: t}, r.ContentLength, s.opts.Body)
	}
	if _, tooLarge := frame.IsTooLarge(err); tooLarge {
		return nil, refusef(http.StatusRequestEntityTooLarge, s.named("the body is larger than the limit of %s; see {Body}"), units.FormatSize(s.opts.Body))
	}
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		return nil, jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err)
	}
	return body, err
}

// refuseUnread sends a refusal at once, and then reads and discards the rest of the body. Many clients read the response
// only after they have sent the whole body. They would otherwise see a broken connection, which does not tell them to retry.
func (s *Server) refuseUnread(w http.ResponseWriter, r *http.Request, err error) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // HTTP/2 is always full duplex.
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // The rest of the body must not be parsed as another request.
	}
	s.refuse(w, r, nil, err)
	if r.ContentLength <= int64(s.opts.Body) && r.Header.Get("Expect") == "" && control.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, int64(s.opts.Body)) // The client already has its response, so a failure does not matter.
	}
}
