package background

import (
	"cmp"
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
	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/rawjson"
)

// The routes by which a session is controlled.
const (
	joinPath = "/join"
	stopPath = "/stop"
	// PlanPath returns the session's current plan.
	PlanPath = "/plan"
	// RestartPath stops the session's servers, and answers once it is ready again.
	RestartPath = "/restart"
	// WakePath is appended to a ServerPath. It starts that server and returns its protocol revision.
	WakePath = "/wake"
)

// ServerPath returns the path prefix under which a session serves the proxy routes of one of its servers.
func ServerPath(key string) string { return "/server/" + key }

const (
	// answerTime is how long a session has to acknowledge a stop before it is signalled.
	answerTime = 2 * time.Second
	// stopTime is how long the session then has to exit before it is killed. Draining its calls and stopping its server take less time.
	stopTime = 10 * time.Second

	maxControlAnswer = 64 << 20
)

// ErrAnotherServer is returned by Join when the running session has a different identity.
var ErrAnotherServer = errors.New("the session has another server")

// Control is the session's side of Join and Stop.
type Control struct {
	Identity string
	Lease    *Lease
	// Ready blocks until the server is usable, or returns an error that says why it is not.
	Ready func(context.Context) error
	// Redact masks the credentials in a failure.
	Redact func(string) string
	// Stop cancels Wanted, the context that lasts as long as the session should run.
	Stop   func()
	Wanted context.Context
}

// AddRoutes adds the handlers for Join and Stop.
func (c *Control) AddRoutes(mux *http.ServeMux) {
	mux.HandleFunc("POST "+joinPath, c.serveJoin)
	mux.HandleFunc("POST "+stopPath, func(_ http.ResponseWriter, r *http.Request) {
		// A newer session may have taken over the socket's path, so check that the request is meant for this process.
		if pid := r.FormValue("pid"); pid == "" || pid == strconv.Itoa(os.Getpid()) {
			c.Stop()
		}
	})
}

// Fail answers a request with a failure.
func (c *Control) Fail(w http.ResponseWriter, err error) {
	http.Error(w, string(EncodeFailure(err, c.Redact)), http.StatusBadGateway)
}

func (c *Control) serveJoin(w http.ResponseWriter, r *http.Request) {
	owner, _ := strconv.Atoi(r.FormValue("owner"))     // An invalid value gives 0, which means no owner.
	idle, _ := time.ParseDuration(r.FormValue("idle")) // An invalid value gives 0, which keeps the idle time.
	var err error
	isSame := r.FormValue("identity") == c.Identity
	if isSame && c.Lease.Join(owner, idle) {
		err = c.Ready(r.Context())
	}
	switch {
	case c.Lease.IsOver() || c.Wanted.Err() != nil:
		w.WriteHeader(http.StatusGone)
	case !isSame:
		w.WriteHeader(http.StatusConflict)
	case err != nil:
		c.Fail(w, err)
	}
}

// EncodeFailure returns a failure as it is sent to another process.
func EncodeFailure(err error, redact func(string) string) rawjson.Value {
	failure := fault.Describe(err)
	failure.Message, failure.Public = redact(failure.Message), redact(failure.Public)
	return rawjson.Of(failure)
}

// DecodeFailure undoes EncodeFailure.
func DecodeFailure(encoded rawjson.Value) error {
	failure := &fault.Failure{Class: fault.Connection, Message: string(encoded)}
	_ = encoded.Decode(failure) // Text that does not decode becomes the message.
	return failure
}

// Join adds owner and idle to the running session's lease; see Lease.Join. It reports false if the session is ending or
// unreachable, in which case the caller must replace it.
func (r *Record) Join(ctx context.Context, identity string, owner int, idle time.Duration) (bool, error) {
	status, body, err := r.post(ctx, joinPath, url.Values{"identity": {identity}, "owner": {strconv.Itoa(owner)}, "idle": {idle.String()}})
	switch {
	case err != nil || status == http.StatusGone:
		return false, context.Cause(ctx)
	case status == http.StatusConflict:
		return false, ErrAnotherServer
	case status != http.StatusOK:
		return false, DecodeFailure(body)
	default:
		return true, nil
	}
}

// Plan returns what the session answers at PlanPath.
func (r *Record) Plan(ctx context.Context) ([]byte, error) { return r.ask(ctx, PlanPath) }

// Restart returns once the session's servers have been stopped, and the session is ready again.
func (r *Record) Restart(ctx context.Context) error {
	_, err := r.ask(ctx, RestartPath)
	return err
}

// Wake starts one of the session's servers, and returns its protocol revision.
func (r *Record) Wake(ctx context.Context, key string) (revision string, err error) {
	body, err := r.ask(ctx, ServerPath(key)+WakePath)
	return string(body), err
}

func (r *Record) ask(ctx context.Context, path string) ([]byte, error) {
	switch status, body, err := r.post(ctx, path, nil); {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), fault.Connection.Errorf("cannot reach session %q: %w; run: mcpq session stop %[1]s", r.Name, err))
	case status != http.StatusOK:
		return nil, DecodeFailure(body)
	default:
		return body, nil
	}
}

func (r *Record) post(ctx context.Context, path string, query url.Values) (status int, body []byte, err error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx) }}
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
	running, err := s.AwaitSettled(ctx)
	if running == nil {
		return false, err
	}
	return true, s.Stop(ctx, running)
}

// Stop stops a running session and waits until it is gone. It sends a stop request, signals the process if the request fails,
// and kills the process if it does not exit in time.
func (s Slot) Stop(ctx context.Context, running *Record) error {
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, _, err := running.post(asking, stopPath, url.Values{"pid": {strconv.Itoa(running.PID)}}); err != nil {
		s.signal(running.PID, child.Terminate)
	}
	err := s.awaitEnd(ctx, running)
	if err != nil && ctx.Err() == nil {
		s.signal(running.PID, (*os.Process).Kill)
		err = s.awaitEnd(ctx, running)
	}
	return err
}

// signal sends a signal to the session's process. It first checks that pid has the session's lock file open, because the ID
// belongs to an unrelated process if the session runs in another container.
func (s Slot) signal(pid int, send func(*os.Process) error) {
	lock, err := os.Stat(s.base + ".alive")
	if err != nil || !child.MayHaveOpen(pid, lock) {
		return
	}
	if process, err := os.FindProcess(pid); err == nil {
		_ = send(process) // The lock shows whether the process has exited.
	}
}

func (s Slot) awaitEnd(ctx context.Context, running *Record) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stopTime, fault.Timeout.Errorf("the session does not stop; its process is %d", running.PID))
	defer cancel()
	// A session removes its record once its servers have exited. If the session was killed, Running removes the record.
	for {
		if now, err := s.Running(); now == nil || now.PID != running.PID {
			return err
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}
