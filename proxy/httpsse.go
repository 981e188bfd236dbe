package proxy

import (
	"context"
	"net/http"

	"mcpq/internal/wire/sse"
)

// getOldSSE opens a session of the HTTP+SSE transport of 2024-11-05. The session lasts as long as this stream.
func (s *Server) getOldSSE(w http.ResponseWriter, r *http.Request) {
	sess, err := s.sessions.open(callerOf(r))
	if err != nil {
		s.refuse(w, r, nil, err)
		return
	}
	defer s.sessions.close(sess, "disconnected")
	sess.oldSSE.Store(true)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.serving, func() { // The session's answers go out on this stream, so let its requests finish first.
		sess.awaitQuiet(ctx)
		cancel()
	})()
	out := s.newReply(w)
	out.startStream()
	out.write(sse.Encode("endpoint", []byte("message?sessionId="+sess.id))...)
	sess.stream(ctx, out)
}

func (s *Server) postOldSSE(w http.ResponseWriter, r *http.Request) {
	sess, err := s.sessions.find(r.URL.Query().Get("sessionId"), callerOf(r))
	if err == nil && !sess.oldSSE.Load() { // The answers would be queued for a stream that the client may never open.
		err = refusef(http.StatusBadRequest, "this session was not opened with GET /sse; post to %s", Path)
	}
	p := s.newPost(r)
	defer p.release()
	if err == nil {
		if !s.readPost(w, r, &p) {
			return
		}
		err = s.acceptOldSSE(sess, p)
	}
	if err != nil {
		s.refuse(w, r, nil, err)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

func (s *Server) acceptOldSSE(sess *mcpSession, p post) error {
	if p.needsAnswer() && sess.box.full() {
		return refusef(http.StatusTooManyRequests, "too many unread messages are queued for this session; read its event stream, then try again")
	}
	if p.opensSession() {
		defer sess.use()()
		answer, err := s.startSession(sess, p)
		if answer != nil {
			sess.box.push(answer)
		}
		return err
	}
	work, err := s.prepare(s.working, sess, p, sess.box)
	switch {
	case err != nil:
	case p.needsAnswer():
		done := sess.use()
		p.retain()
		go func() {
			defer done()
			answer := work()
			if p.release(); answer != nil {
				sess.box.push(answer)
			}
		}()
	default:
		work()
	}
	return err
}
