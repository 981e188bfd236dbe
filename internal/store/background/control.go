package background

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/child"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// The routes by which a session is controlled, beside those of the proxy.
const (
	joinPath = "/join"
	stopPath = "/stop"
)

const (
	// answerTime is how long a session has to acknowledge a stop before it is signalled.
	answerTime = 2 * time.Second
	// stopTime is how long it then has before it is killed. Its calls and its server take less.
	stopTime = 10 * time.Second

	maxControlAnswer = 1 << 20
)

// ErrAnotherServer is the failure to join a session that has another identity.
var ErrAnotherServer = errors.New("the session has another server")

// Control is the session's side of Join and Stop.
type Control struct {
	Identity string
	Lease    *Lease
	// Ready returns once the server can be used, or with why it cannot.
	Ready func(context.Context) error
	// Describe turns a failure into an object with its kind and message.
	Describe func(error) rawjson.Value
	// Stop ends Wanted.
	Stop   func()
	Wanted context.Context
}

// Routes returns the handlers, by pattern.
func (c *Control) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST " + joinPath: http.HandlerFunc(c.serveJoin),
		"POST " + stopPath: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.Stop() }),
	}
}

func (c *Control) serveJoin(w http.ResponseWriter, r *http.Request) {
	owner, _ := strconv.Atoi(r.FormValue("owner")) // Anything else is no process.
	var err error
	isSame := r.FormValue("identity") == c.Identity
	if isSame && c.Lease.Join(owner) {
		err = c.Ready(r.Context())
	}
	switch {
	case c.Lease.IsOver() || c.Wanted.Err() != nil:
		w.WriteHeader(http.StatusGone)
	case !isSame:
		w.WriteHeader(http.StatusConflict)
	case err != nil:
		http.Error(w, string(c.Describe(err)), http.StatusBadGateway)
	}
}

// DecodeFailure undoes Control.Describe.
func DecodeFailure(failure rawjson.Value) error {
	return fault.Kind(failure.Get("kind").Text()).Wrap(errors.New(failure.Get("message").Text()))
}

// Join has a running session last for owner too; see Lease.Join. It reports
// false if the session is ending or cannot be reached, and so must be replaced.
func (r *Record) Join(ctx context.Context, identity string, owner int) (bool, error) {
	status, body, err := r.post(ctx, joinPath, url.Values{"identity": {identity}, "owner": {strconv.Itoa(owner)}})
	switch {
	case err != nil || status == http.StatusGone:
		return false, context.Cause(ctx)
	case status == http.StatusBadGateway:
		return false, DecodeFailure(body)
	case r.Identity != identity: // A session of the first release has no such route, and does not say so itself.
		return false, ErrAnotherServer
	default:
		return true, nil
	}
}

func (r *Record) post(ctx context.Context, path string, query url.Values) (status int, body []byte, err error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", r.Socket)
	}}
	address := &url.URL{Scheme: "http", Host: "localhost", Path: path, RawQuery: query.Encode()}
	response, err := transport.RoundTrip((&http.Request{Method: http.MethodPost, URL: address, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxControlAnswer))
	return response.StatusCode, body, err
}

// StopIfRunning waits for a session that is starting, stops it, and reports whether there was one.
func (s Slot) StopIfRunning(ctx context.Context) (bool, error) {
	if _, err := os.Stat(s.base + ".alive"); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	unlock, err := s.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	running, err := s.Running()
	if running == nil {
		return false, err
	}
	return true, s.Stop(ctx, running)
}

// Stop returns once a running session is gone. It asks first, signals a session
// that does not answer, and kills one that does not end. The caller holds the slot's Lock.
func (s Slot) Stop(ctx context.Context, running *Record) error {
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, _, err := running.post(asking, stopPath, nil); err != nil {
		s.signal(running.PID, child.Terminate)
	}
	err := s.awaitEnd(ctx, running)
	if err != nil && ctx.Err() == nil {
		s.signal(running.PID, (*os.Process).Kill)
		err = s.awaitEnd(ctx, running)
	}
	if err == nil {
		_, err = s.Running() // One that was killed has left its files behind.
	}
	return err
}

// signal first makes sure that the id is the session's, which it is not if that runs in another container.
func (s Slot) signal(pid int, send func(*os.Process) error) {
	lock, err := os.Stat(s.base + ".alive")
	if err != nil || !child.MayHaveOpen(pid, lock) {
		return
	}
	if process, err := os.FindProcess(pid); err == nil {
		_ = send(process) // Whether it has ended is seen from its lock.
	}
}

func (s Slot) awaitEnd(ctx context.Context, running *Record) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stopTime, fault.Timeout.Errorf("the session does not stop; its process is %d", running.PID))
	defer cancel()
	unlock, err := home.Lock(ctx, s.base+".alive", nil)
	if err == nil {
		unlock()
	}
	return err
}
