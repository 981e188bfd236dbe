package mcpconn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/skiplogin"
)

// These are how long to wait for an answer to server/discover, the probe, before also trying initialize.
const (
	probeGrace     = 750 * time.Millisecond
	longProbeGrace = 5 * time.Second
)

// A handshake finds out a server's era, by the rules in the specification's
// "Backward Compatibility" sections.
type handshake struct {
	conn     *Conn
	previous *ServerDetails
	session  *mcpSession
	// capabilities, if set, are declared instead of the client's full capabilities.
	capabilities rawjson.Value
}

type handshakeResult struct {
	server ServerDetails
	err    error
	// asked is the revision that initialize asked for, if that was sent.
	asked string
}

func (h *handshake) run(ctx context.Context) (err error) {
	if h.session, err = h.conn.dial(ctx); err != nil {
		return err
	}
	result := h.tryFewerCapabilities(ctx, h.tryOtherRevisions(ctx, h.greet(ctx)))
	if result.err != nil {
		return h.explain(ctx, result.err)
	}
	h.session.server = result.server
	h.session.server.Transport, h.session.server.Transient = h.session.transport.kind(), h.session.transport.transient()
	if result.server.Modern() || h.conn.opts.Bridge.Initialize != nil && h.previous == nil {
		return nil
	}
	err = h.session.transport.send(ctx, jsonrpc.NewNotification(mcp.Initialized, nil))
	return h.explain(ctx, err)
}

func (h *handshake) explain(ctx context.Context, err error) error {
	_, isVersion := errors.AsType[*versionError](err)
	exit, hasExited := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isVersion:
		return fault.Protocol.Wrap(h.conn.opts.withHint(err))
	case fault.KindOf(err) == fault.RPC:
		return fault.Connection.Errorf("%s refused to start a session: %w", h.conn.target, err)
	case hasExited:
		return exit.atStart(err)
	default:
		return err
	}
}

func (h *handshake) greet(ctx context.Context) handshakeResult {
	opts := &h.conn.opts
	switch {
	case opts.Protocol.isModern(), h.previous != nil && h.previous.Modern():
		return h.discover(ctx, h.session)
	case opts.Protocol.IsLegacy(), h.previous != nil:
		return h.initialize(ctx, h.session, "")
	case opts.Bridge.Initialize != nil, opts.Bridge.PreferLegacy, h.session.transport.kind() == TransportSSE:
		return h.legacyFirst(ctx)
	default:
		return h.modernFirst(ctx)
	}
}

func (h *handshake) legacyFirst(ctx context.Context) handshakeResult {
	legacy := h.initialize(ctx, h.session, "")
	if legacy.err == nil || isFinal(ctx, legacy.err) || h.respawnIfExited(ctx) != nil {
		return legacy
	}
	ctx, cancel := context.WithTimeout(ctx, longProbeGrace)
	defer cancel()
	if modern := h.discover(ctx, h.session); modern.err == nil {
		return modern
	}
	return legacy
}

func (h *handshake) modernFirst(ctx context.Context) handshakeResult {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, grace := h.session, probeGrace
	takeover := h.conn.opts.Bridge.Takeover
	switch _, isOurs := s.transport.(*statefulTransport); {
	case isOurs: // An in-process server always answers the probe, but may wait for its own servers first.
		grace = math.MaxInt64
	case s.transport.kind() != TransportStdio:
		grace = longProbeGrace
	case takeover != nil: // Give the host time to send its own initialize, because a server accepts only one.
		grace = max(grace, min(longProbeGrace, cmp.Or(h.conn.opts.ConnectTimeout/2, longProbeGrace)))
	}
	var mayLogIn atomic.Bool
	probing := skiplogin.If(ctx, func([]byte) bool {
		mayLogIn.Store(true)
		return true
	})
	probe := inBackground(func() handshakeResult { return h.discover(probing, s) })
	silence := inBackground(func() bool { return h.conn.waitServerTime(ctx, grace, s.isStarting) })
	select {
	case modern := <-probe:
		if isUnauthorized(modern.err) {
			return h.afterUnauthorizedProbe(ctx, modern, mayLogIn.Load())
		}
		return h.afterProbe(ctx, modern)
	case host := <-takeover:
		h.conn.opts.Bridge.Initialize = host.Initialize
		h.conn.relay.Store(&host.Relay)
		return h.race(ctx, probe)
	case <-silence:
		return h.race(ctx, probe)
	}
}

// afterProbe falls back to initialize if the probe failed, unless the error is final or shows that the server has no legacy revision.
func (h *handshake) afterProbe(ctx context.Context, modern handshakeResult) handshakeResult {
	if modern.err == nil || isFinal(ctx, modern.err) {
		return modern
	}
	version := ""
	if mismatch, ok := errors.AsType[*versionError](modern.err); ok {
		if version = mismatch.newestLegacy(); version == "" {
			return modern
		}
	}
	for respawned := false; ; respawned = true {
		// A server that crashes on the probe may answer it first. If it has exited, restart it and retry once.
		legacy := h.initialize(ctx, h.session, version)
		if legacy.err == nil || respawned || h.session.alive.Err() == nil || h.respawnIfExited(ctx) != nil {
			return legacy
		}
	}
}

// race sends initialize while the probe is still unanswered. The server may be a legacy one that ignores the probe, or
// a modern one that is slow to start. If it accepts both, initialize wins, because that has changed the server's state.
func (h *handshake) race(ctx context.Context, probe <-chan handshakeResult) handshakeResult {
	s := h.session
	fallback := inBackground(func() handshakeResult { return h.initialize(ctx, s, "") })
	var modern, legacy handshakeResult
	select {
	case legacy = <-fallback:
		if legacy.err == nil {
			return legacy
		}
		modern = lateResult(ctx, probe)
	case modern = <-probe:
		if modern.err != nil {
			legacy = <-fallback
		} else {
			legacy = lateResult(ctx, fallback)
		}
	}
	_, isVersion := errors.AsType[*versionError](modern.err)
	switch {
	case legacy.err == nil:
		return legacy
	case modern.err == nil, isVersion:
		return modern
	case s.alive.Err() != nil && h.respawnIfExited(ctx) == nil:
		return h.initialize(ctx, h.session, "")
	default:
		return legacy
	}
}

func lateResult(ctx context.Context, pending <-chan handshakeResult) handshakeResult {
	ctx, cancel := context.WithTimeout(ctx, probeGrace)
	defer cancel()
	late, err := wait.On(ctx, pending)
	late.err = cmp.Or(err, late.err)
	return late
}

func inBackground[T any](f func() T) <-chan T {
	done := make(chan T, 1)
	go func() { done <- f() }()
	return done
}

// isFinal reports whether the other era's handshake would fail in the same way, so that there is no point in trying it.
func isFinal(ctx context.Context, err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.status == 401 || status.status == 429
	}
	rpc, isRPC := errors.AsType[*jsonrpc.Error](err)
	kind := fault.KindOf(err)
	return ctx.Err() != nil || isDialError(err) || kind == fault.Auth || kind == fault.Local || isRPC && rpc.Code == mcp.CodeMissingCapability
}

func (h *handshake) respawnIfExited(ctx context.Context) error {
	if h.session.alive.Err() == nil {
		return nil
	}
	h.session.transport.close()
	s, err := h.conn.dial(ctx)
	if err == nil {
		h.session = s
	}
	return err
}

func (h *handshake) discover(ctx context.Context, s *mcpSession) handshakeResult {
	c := h.conn
	answer, err := withVersionRetry(func() (*jsonrpc.Message, error) {
		return c.ask(ctx, s, jsonrpc.NewRequest(c.NewID(), mcp.Discover, c.stamp(nil)))
	})
	if err != nil {
		return handshakeResult{err: asVersionError(err)}
	}
	result := answer.Result
	switch offered := result.Get("supportedVersions").Strings(); {
	case offered == nil:
		return handshakeResult{err: fault.Protocol.Errorf("%s does not speak protocol %s", c.target, mcp.ModernVersion)}
	case !slices.Contains(offered, mcp.ModernVersion):
		return handshakeResult{err: &versionError{offered}}
	}
	return handshakeResult{server: c.describe(answer, mcp.ModernVersion)}
}

func (h *handshake) initialize(ctx context.Context, s *mcpSession, version string) handshakeResult {
	c := h.conn
	pinned := mcp.IsLegacy(string(c.opts.Protocol))
	if pinned {
		version = string(c.opts.Protocol)
	}
	request := h.initializeRequest(version)
	answer, err := c.ask(ctx, s, request)
	if err != nil {
		return handshakeResult{err: asVersionError(err), asked: request.Params.Get("protocolVersion").Text()}
	}
	agreed := answer.Result.Get("protocolVersion").Text()
	// A host may know a revision that mcpq does not; it is for the host to judge.
	usable := mcp.IsLegacy(agreed) || agreed == earliestDraft || c.opts.Bridge.Initialize != nil && agreed != mcp.ModernVersion
	if !usable || pinned && agreed != version {
		return handshakeResult{err: &versionError{[]string{agreed}}}
	}
	return handshakeResult{server: c.describe(answer, agreed)}
}

func (h *handshake) initializeRequest(version string) *jsonrpc.Message {
	opts := &h.conn.opts
	request := opts.Bridge.Initialize
	switch {
	case request == nil:
		version = cmp.Or(version, mcp.LegacyVersion)
		params := rawjson.NewObject().WithText("protocolVersion", version).
			With("capabilities", h.capabilities.Or(mcp.CapabilitiesAsOf(version, opts.Capabilities))).With("clientInfo", opts.ClientInfo)
		return jsonrpc.NewRequest(h.conn.NewID(), mcp.Initialize, params)
	case version != "":
		declared := h.capabilities.Or(mcp.CapabilitiesAsOf(version, request.Params.Get("capabilities")))
		request = request.WithParams(request.Params.WithText("protocolVersion", version).With("capabilities", declared))
	}
	if h.previous != nil {
		request = request.WithID(h.conn.NewID()) // The host may be using the old id again.
	}
	return request
}

func (c *Conn) describe(answer *jsonrpc.Message, version string) ServerDetails {
	if replace := c.opts.Bridge.Instructions; replace != nil {
		answer = answer.WithResult(mcp.WithInstructions(answer.Result, replace))
	}
	result := answer.Result
	server := ServerDetails{
		Version:      version,
		Info:         result.Get(mcp.Meta, mcp.MetaServerInfo).Or(result.Get("serverInfo")),
		Capabilities: result.Get("capabilities").Or(rawjson.NewObject()),
		Instructions: result.Get("instructions"),
		Greeting:     answer,
	}
	if c.opts.OnGreeting != nil {
		c.opts.OnGreeting(server)
	}
	return server
}

// withVersionRetry retries once if a server rejects our revision but also lists it as supported. That
// happens during a rolling upgrade of a group of replicas.
func withVersionRetry[T any](ask func() (T, error)) (T, error) {
	result, err := ask()
	if mismatch, ok := errors.AsType[*versionError](asVersionError(err)); ok && slices.Contains(mismatch.offered, mcp.ModernVersion) {
		return ask()
	}
	return result, err
}

func asVersionError(err error) error {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && rpc.Code == mcp.CodeUnsupportedVersion {
		if offered := rpc.Data.Get("supported").Strings(); offered != nil {
			return &versionError{offered}
		}
	}
	return err
}

// ask makes one request on a given session, and treats an error answer as an error.
func (c *Conn) ask(ctx context.Context, s *mcpSession, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	related := func(m *jsonrpc.Message) { c.receive(s, m) }
	answer, err := s.transport.exchange(ctx, Exchange{Request: request, Related: related, Origin: caller.Operator()})
	if err == nil {
		_, err = answer.Outcome()
		if string(answer.ID) != string(request.ID) { // The answer may be passed on to a host.
			answer = answer.WithID(request.ID)
		}
	}
	return answer, c.opts.withHint(err)
}
