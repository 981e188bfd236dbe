package mcpconn

// This file distinguishes a lost session from a request that has failed.
//
// The specification says to answer 404 for a lost session. Real servers also answer 400, or 401 as if
// the credentials were bad, or 200 with an error or with no answer at all.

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

// inquiryTime is the timeout for the requests that test whether a session is lost. If they time out, the session is assumed to be alive.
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

// giveUp marks the session as lost. It marks err as retryable, unless the message may have run and is not safe to repeat.
func (t *streamableTransport) giveUp(m *jsonrpc.Message, mayHaveRun bool, err error) error {
	t.lost(errSessionGone)
	if mayHaveRun && m != nil && !mcp.IsRepeatable(m.Method) {
		return err
	}
	return sessionRejected(cmp.Or(err, errSessionGone))
}

// checkOutcome tests for a lost session after a legacy request got a 200 without a result. It returns the error to report.
func (t *streamableTransport) checkOutcome(ctx context.Context, request, answer *jsonrpc.Message, err error) error {
	switch hasID := t.hasSessionID(); {
	case request.Method == mcp.Initialize, ctx.Err() != nil, answer != nil && !speaksOfSession(answer.Error):
	case hasID && t.failsOnlyInThisSession(ctx, symptomOf(answer), mcp.Ping, mcp.ListTools):
		// A ping may work even without a session, so try a list too.
		return t.giveUp(request, true, err)
	case !hasID && answer != nil && t.try(ctx, t.sessionHeader(acceptBoth), mcp.ListTools, nil).symptom == symptomOf(answer):
		t.lost(errSessionGone) // Such a server has one session for all clients, so there is no new one to compare with.
	}
	return err
}

// speaksOfSession reports whether text mentions a session or initialization. Other errors do not trigger a test for a lost session.
func speaksOfSession(text []byte) bool {
	return text != nil && regexp.MustCompile(`(?i)session|initiali[sz]`).Match(text)
}

// A symptom summarizes the outcome of a request, so that two failures can be compared.
type symptom struct {
	status  int
	failure string
}

// symptomOf returns the symptom of a 200 response. The answer is nil if the response had none.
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

// mayHideLoss reports whether an error that is not a clear rejection of the session may still mean that the
// session is lost. Requests to slow down are excluded, because a server may have a rate limit for each session.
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
	if t.alive.Err() == nil { // Otherwise another request has already found that the session is lost.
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

// sessionStillWorks pings the server after it has refused the GET stream. A server that believes the
// previous stream is still open refuses only the stream, and has not lost the session.
func (t *streamableTransport) sessionStillWorks() bool {
	seen := t.try(t.life, t.sessionHeader(acceptBoth), mcp.Ping, nil).symptom
	return seen == symptom{status: http.StatusOK} || seen.failure == "error "+strconv.Itoa(jsonrpc.CodeMethodNotFound)
}

// A trial is the outcome of a test request. Its status is 0 if there was no response.
type trial struct {
	symptom
	session string
}

// try sends a test request. A 401 in response to it never starts a login.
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
	body, _ := io.ReadAll(io.LimitReader(response.Body, int64(t.MaxMessage))) // An unreadable body counts as no answer.
	answer, _ := mcp.AnswerIn(body)
	return trial{symptomOf(answer), response.Header.Get(mcp.HeaderSession)}
}

// isAboutSession reports whether an error is about the session and not a tool's own "not found". If that is unclear, it sends a ping.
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

// isSessionLoss reports whether the body of a 401 means that the session is lost. Opening a test session is
// expensive over HTTP+SSE, so this relies on the text of the body, and only if the session has worked before.
func (t *oldSSETransport) isSessionLoss(body []byte) bool {
	return t.hasWorked.Load() && speaksOfSession(body)
}

// checkAnswer tests for a lost session after an error that mentions the session. If tools/list fails
// in the same way, it marks the session as lost, so that the next request opens a new one.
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
