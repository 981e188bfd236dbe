package mcpconn

// This file tells a lost session from a request that has failed.
//
// The specification has 404 for it. Servers also answer 400, or 401 as if the
// credentials were bad, or 200 with an error or with no answer at all.

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/skiplogin"
)

// inquiryTime bounds the requests that find out whether a session is lost. Without their answers, it is kept.
const inquiryTime = 10 * time.Second

// request returns a successful response, and notices when the session is gone.
func (t *streamableTransport) request(ctx context.Context, r httpRequest) (*http.Response, error) {
	inSession := r.header[mcp.HeaderSession] != nil
	asked, isLost := false, false
	isDenied := func([]byte) bool {
		asked, isLost = true, t.failsOnlyInThisSession(ctx, symptom{status: http.StatusUnauthorized}, mcp.Ping)
		return isLost
	}
	sending := ctx
	if inSession {
		sending = skiplogin.If(ctx, isDenied)
	}
	response, err := t.do(sending, r)
	status, failed := errors.AsType[*statusError](err)
	if !failed {
		return response, err
	}
	if status.answer != nil {
		t.trace(false, status.answer)
	}
	switch {
	case !inSession:
	case status.status == http.StatusUnauthorized && (isLost || !asked && isDenied(nil)):
		return nil, t.giveUp(r.message, status.isAnswered() || status.unreadable, err)
	case r.method == http.MethodPost && status.rejectsSession() && t.isAboutSession(ctx, status):
		return nil, t.giveUp(r.message, false, err)
	case r.method == http.MethodPost && status.mayHideLoss() && t.failsOnlyInThisSession(ctx, status.symptom(), mcp.Ping):
		return nil, t.giveUp(r.message, true, err)
	}
	return nil, err
}

// giveUp ends the session, and marks err so that the message is sent again if that can do no harm.
func (t *streamableTransport) giveUp(m *jsonrpc.Message, mayHaveRun bool, err error) error {
	t.lost(errSessionGone)
	if mayHaveRun && m != nil && !mcp.IsRepeatable(m.Method) {
		return err
	}
	return sessionRejected(cmp.Or(err, errSessionGone))
}

// checkOutcome looks into a legacy request that got a 200 and no result. It returns the error that is to stand.
func (t *streamableTransport) checkOutcome(ctx context.Context, request, answer *jsonrpc.Message, err error) error {
	switch hasID := t.hasSessionID(); {
	case request.Method == mcp.Initialize, ctx.Err() != nil, answer != nil && !speaksOfSession(answer.Error):
	case hasID && t.failsOnlyInThisSession(ctx, symptomOf(answer), mcp.Ping, mcp.ListTools): // A ping is allowed before initialize.
		return t.giveUp(request, true, err)
	case !hasID && answer != nil && t.try(ctx, t.sessionHeader(acceptBoth), mcp.ListTools, nil).symptom == symptomOf(answer):
		t.lost(errSessionGone) // Such a server has one session for all, so no other can be compared with it.
	}
	return err
}

// speaksOfSession spares most errors the inquiry.
func speaksOfSession(text []byte) bool {
	return text != nil && regexp.MustCompile(`(?i)session|initiali[sz]`).Match(text)
}

// A symptom is what is compared of two failures.
type symptom struct {
	status  int
	failure string
}

// symptomOf describes the answer that came with a 200, which may be none.
func symptomOf(answer *jsonrpc.Message) symptom {
	switch {
	case answer == nil:
		return symptom{http.StatusOK, "no answer"}
	case answer.Error != nil:
		return symptom{http.StatusOK, "error " + string(answer.Error.Get("code"))}
	default:
		return symptom{status: http.StatusOK}
	}
}

// mayHideLoss leaves out the server that asks for a pause, since it may limit each session by itself.
func (e *statusError) mayHideLoss() bool {
	_, asksForPause := retryAfter(e.header)
	return !e.rejectsSession() && !asksForPause && e.status != http.StatusTooManyRequests && speaksOfSession(e.body)
}

func (e *statusError) symptom() symptom { return symptom{status: e.status} }

// failsOnlyInThisSession reports whether one of these harmless methods fails in the
// same way, and yet does not in a new session that has the same credentials.
func (t *streamableTransport) failsOnlyInThisSession(ctx context.Context, seen symptom, methods ...string) bool {
	ctx, cancel := context.WithTimeout(ctx, inquiryTime)
	defer cancel()
	if t.inquiring.Acquire(ctx) != nil {
		return false
	}
	defer t.inquiring.Release()
	if t.alive.Err() == nil { // Otherwise another request has found it out.
		header := t.sessionHeader(acceptBoth)
		i := slices.IndexFunc(methods, func(method string) bool { return t.try(ctx, header, method, nil).symptom == seen })
		if i >= 0 && t.worksInNewSession(ctx, header.Get(mcp.HeaderVersion), methods[i], seen) {
			t.lost(errSessionGone)
		}
	}
	return t.alive.Err() != nil
}

func (t *streamableTransport) worksInNewSession(ctx context.Context, version, method string, seen symptom) bool {
	header := http.Header{"Accept": {acceptBoth}}
	params := rawjson.NewObject().WithText("protocolVersion", version).With("capabilities", rawjson.NewObject()).With("clientInfo", t.ClientInfo)
	opened := t.try(ctx, header, mcp.Initialize, params)
	if opened.session == "" {
		return false
	}
	header.Set(mcp.HeaderSession, opened.session)
	header.Set(mcp.HeaderVersion, version)
	defer t.deleteSession(header)
	t.try(ctx, header, mcp.Initialized, nil)
	fresh := t.try(ctx, header, method, nil).symptom
	return fresh != seen && fresh.status != 0
}

// sessionStillWorks tells a server that refuses only the GET stream, as one does that believes the last to be open, from one that has lost the session.
func (t *streamableTransport) sessionStillWorks() bool {
	seen := t.try(t.life, t.sessionHeader(acceptBoth), mcp.Ping, nil).symptom
	return seen == symptom{status: http.StatusOK} || seen.failure == "error "+strconv.Itoa(jsonrpc.CodeMethodNotFound)
}

// A trial is how a request went that was made only to find that out. Its status is 0 if nothing came back.
type trial struct {
	symptom
	session string
}

// try never leads to a login.
func (t *streamableTransport) try(ctx context.Context, header http.Header, method string, params rawjson.Value) trial {
	m := jsonrpc.NewNotification(method, params)
	if method != mcp.Initialized {
		m = m.WithID(rawjson.Quote(rand.Text()))
	}
	header.Set("Content-Type", "application/json")
	ctx, cancel := context.WithTimeout(skiplogin.Always(ctx), inquiryTime)
	defer cancel()
	response, err := t.once(ctx, httpRequest{http.MethodPost, t.URL, header, m})
	if err != nil {
		return trial{}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return trial{symptom: symptom{status: response.StatusCode}}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, int64(t.MaxMessage))) // What cannot be read is no answer.
	answer, _ := mcp.AnswerIn(body)
	return trial{symptomOf(answer), response.Header.Get(mcp.HeaderSession)}
}

// isAboutSession settles with a ping whether an error was about the session, or a tool's own "not found".
func (t *streamableTransport) isAboutSession(ctx context.Context, status *statusError) bool {
	if !status.mayBeAboutTheCall() {
		return true
	}
	ping := jsonrpc.NewRequest(rawjson.Quote(rand.Text()), mcp.Ping, nil)
	response, err := t.do(ctx, httpRequest{http.MethodPost, t.URL, t.headerFor(ping), ping})
	if err == nil {
		response.Body.Close()
		return false
	}
	if refusal, answered := errors.AsType[*statusError](err); answered && !isTemporary(err) {
		return refusal.rejectsSession() && refusal.isLike(status)
	}
	return status.blamesSession()
}

// disowns reports a 401 that is about the session. Over HTTP+SSE a session cannot be
// tried out cheaply, so this goes by the words, and only for one that has worked.
func (t *oldSSETransport) disowns(body []byte) bool {
	return t.hasWorked.Load() && speaksOfSession(body)
}

// checkAnswer gives the session up for the next request if a list fails as this one has.
func (t *oldSSETransport) checkAnswer(ctx context.Context, request, answer *jsonrpc.Message) {
	if request.Method == mcp.Initialize || !speaksOfSession(answer.Error) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, inquiryTime)
	defer cancel()
	list, err := t.sharedStream.exchange(ctx, Exchange{Request: jsonrpc.NewRequest(rawjson.Quote(rand.Text()), mcp.ListTools, nil)}, t.send)
	if err == nil && symptomOf(list) == symptomOf(answer) {
		t.sharedStream.lost(errSessionGone)
	}
}
