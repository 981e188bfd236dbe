package proxy

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// abandonedGrace is how long the proxy keeps trying to deliver a notification or an answer to the
// upstream server after the client that posted it has disconnected without waiting for the 202.
const abandonedGrace = time.Second

func alwaysOK(*jsonrpc.Message) int { return http.StatusOK }

func (s *Server) postInitialize(w http.ResponseWriter, r *http.Request, p post) error {
	sess, err := s.sessions.open(callerOf(r))
	if err != nil {
		return err
	}
	defer sess.use()()
	// If the client disconnects before it has the session id, nobody can use the session, and its server would only take up a slot.
	defer context.AfterFunc(r.Context(), func() { s.sessions.close(sess, "abandoned") })()
	answer, err := s.startSession(sess, p)
	if err != nil || answer.Error != nil {
		s.sessions.close(sess, "not started")
	} else {
		w.Header().Set(mcp.HeaderSession, sess.id)
	}
	if err == nil {
		(&reply{w: w, trace: s.trace}).json(http.StatusOK, answer)
	}
	return err
}

func (s *Server) startSession(sess *mcpSession, p post) (answer *jsonrpc.Message, err error) {
	ctx, cancel := relay.Until(sess.life, s.working)
	defer cancel(nil)
	started, err := s.sessions.awaitTurn(ctx, sess)
	if err != nil {
		return nil, err
	}
	defer started()
	if err := p.enter(); err != nil {
		return nil, err
	}
	defer func() { p.answered(answer) }()
	return sess.Handle(ctx, relay.Exchange{Origin: s.opts.originOf(p.request, sess.id), Request: p.first(), Related: sess.box.push}), nil
}

func (s *Server) sessionOf(r *http.Request) (*mcpSession, error) {
	id, version := r.Header.Get(mcp.HeaderSession), r.Header.Get(mcp.HeaderVersion)
	switch {
	case id == "" && r.Method != http.MethodPost:
		return nil, refusef(http.StatusMethodNotAllowed, "a %s request needs a session id; send initialize first", r.Method)
	case id == "":
		return nil, refusef(http.StatusBadRequest, s.named("no %s header; send initialize first, or use protocol %s. For a client that keeps no session, the proxy needs {Sharing}"),
			mcp.HeaderSession, mcp.ModernVersion)
	case version != "" && !mcp.IsLegacy(version):
		return nil, mcp.UnsupportedVersion(version, mcp.Versions()...)
	default:
		return s.sessions.find(id, callerOf(r))
	}
}

// postInSession serves a POST in a legacy session. In that era, a client's disconnecting does not cancel its request.
func (s *Server) postInSession(w http.ResponseWriter, r *http.Request, p post) error {
	sess, err := s.sessionOf(r)
	if err != nil {
		return err
	}
	return s.postTo(sess, w, r, p, !s.opts.IsSession)
}

// postWithoutSession serves a legacy client that sends no session id, using a temporary session for this
// one POST. Such a client cannot answer the server's questions, so the session declares no capabilities.
func (s *Server) postWithoutSession(w http.ResponseWriter, r *http.Request, p post) error {
	if !p.needsAnswer() {
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
	sess, err := s.sessions.open(callerOf(r))
	if err != nil {
		return err
	}
	defer s.sessions.close(sess, "its one request has ended")
	defer sess.use()()
	hello := jsonrpc.NewRequest(rawjson.Quote(sess.id), mcp.Initialize, rawjson.NewObject().WithText("protocolVersion", versionOf(r)).
		With("capabilities", rawjson.NewObject()).With("clientInfo", mcp.Implementation("a client without a session", "0")))
	for _, m := range []*jsonrpc.Message{hello, jsonrpc.NewNotification(mcp.Initialized, nil)} {
		answer := sess.Handle(r.Context(), relay.Exchange{Origin: s.opts.originOf(r, sess.id), Request: m, Related: sess.box.push})
		if answer != nil && answer.Error != nil {
			s.newReply(w).json(http.StatusOK, answer.WithID(p.first().ID))
			return nil
		}
	}
	return s.postTo(sess, w, r, p, false)
}

// versionOf returns the revision of a legacy request. Revision 2025-03-26 had no version header, so it is the default.
func versionOf(r *http.Request) string { return cmp.Or(r.Header.Get(mcp.HeaderVersion), "2025-03-26") }

func (s *Server) postTo(sess *mcpSession, w http.ResponseWriter, r *http.Request, p post, mayResume bool) error {
	box, out := newOutbox(&s.budget), s.newReply(w)
	if !acceptsStream(r) {
		out.unsent = sess.keepForStream
	} else if mayResume {
		out.log, out.isPrimed = sess.events.newStream(), versionOf(r) >= primedSince
	}
	within := s.working
	if s.opts.IsSession && p.needsAnswer() {
		var cancel context.CancelCauseFunc
		within, cancel = relay.Until(r.Context(), s.working)
		defer cancel(nil)
	}
	work, err := s.prepare(within, sess, p, box)
	switch {
	case err != nil:
	case p.needsAnswer():
		defer sess.attend()()
		s.respond(out, r, p, box, alwaysOK, work)
		return nil
	default:
		work()
		w.WriteHeader(http.StatusAccepted)
	}
	box.discard()
	return err
}

// prepare checks a POST against the limits, and returns a function that handles it in the session. The
// caller must run that function. Its work is cancelled when within ends.
func (s *Server) prepare(within context.Context, sess *mcpSession, p post, box *outbox) (func() *jsonrpc.Message, error) {
	if !sess.placed.Load() && slices.ContainsFunc(p.messages, func(m *jsonrpc.Message) bool { return m.Method == mcp.Initialize }) {
		return nil, refusef(http.StatusBadRequest, "initialize cannot be part of a batch")
	}
	answered, detach := func(*jsonrpc.Message) {}, func() {}
	if p.needsAnswer() { // Answers and cancellations must get through an overload.
		var err error
		if detach, err = sess.attach(box, s.opts.InFlightPerSession); err != nil {
			return nil, err
		}
		if err := p.enter(); err != nil {
			detach()
			return nil, err
		}
		answered = p.answered
	}
	done, origin := sess.use(), s.opts.originOf(p.request, sess.id)
	return func() (answer *jsonrpc.Message) {
		ctx, cancel := relay.Until(sess.life, within)
		defer cancel(nil)
		defer func() { answered(answer); detach(); done() }()
		if !p.needsAnswer() {
			defer context.AfterFunc(p.request.Context(), func() { cancel(wait.For(ctx, abandonedGrace)) })()
		}
		x := relay.Exchange{Request: p.first(), Related: box.push, Origin: origin}
		if p.batch {
			return sess.HandleBatch(ctx, p.messages, x, p.hold)
		}
		return sess.Handle(ctx, x)
	}, nil
}

func (s *Server) get(w http.ResponseWriter, r *http.Request) {
	sess, err := s.sessionOf(r)
	if err != nil {
		w.Header().Set("Allow", http.MethodPost)
		s.refuse(w, r, nil, err)
		return
	}
	ctx, cancel := relay.Until(r.Context(), s.serving)
	defer cancel(nil)
	out := s.newReply(w)
	stream, after, err := sess.events.find(r.Header.Get("Last-Event-ID"))
	if err != nil {
		s.refuse(w, r, nil, err)
		return
	}
	if out.keepAlive(); stream != sess.events.own {
		defer sess.attend()()
		defer sess.use()()
		stream.replay(ctx, out, after, true)
		return
	}
	if stream.replay(ctx, out, after, false); !s.opts.IsSession {
		out.log = stream
	}
	sess.stream(ctx, out)
}

func (s *Server) delete(w http.ResponseWriter, r *http.Request) {
	sess, err := s.sessionOf(r)
	if err != nil {
		s.refuse(w, r, nil, err)
		return
	}
	s.sessions.close(sess, "deleted")
	w.WriteHeader(http.StatusNoContent)
}
