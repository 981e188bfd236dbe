package client

// This file follows one subscription to a server's events.

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/bookmark"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	// minPollPause keeps a server from asking for a tight loop.
	minPollPause = time.Second
	pollSize     = 100
	// usualHeartbeat is assumed until a server names its own. After three with no word, the request is made again.
	usualHeartbeat = 30 * time.Second
)

var errSilent = fault.Timeout.Errorf("the server has gone silent")

// A Subscription says which events are wanted.
type Subscription struct {
	Name       string
	Arguments  *Arguments
	CursorFile string
	// Count, if set, is how many are enough.
	Count int
	// Print has written an event for good when it returns.
	Print func(event rawjson.Value) error
}

// A follower is a Subscription at work, on one goroutine.
type follower struct {
	Subscription
	client  *Client
	params  rawjson.Value
	mark    *bookmark.Bookmark
	printed int
	// failures counts the requests that have failed since the server last took one.
	failures int
	hasBegun bool
}

// FollowEvents prints each event once, until there are enough or ctx ends. It goes on from its cursor whenever the server is lost.
func (c *Client) FollowEvents(ctx context.Context, s Subscription) error {
	f := &follower{Subscription: s, client: c}
	err := f.follow(ctx)
	if fault.KindOf(err) == fault.Timeout && !f.hasBegun { // That must not pass for a quiet watch whose time is up.
		return fault.Connection.Errorf("the watch never began: %v", err)
	}
	return err
}

func (f *follower) follow(ctx context.Context) error {
	c, s := f.client, f.Subscription
	if !c.Has(mcp.Events()) {
		return c.lacks(mcp.Events())
	}
	kind, err := c.Find(ctx, mcp.Events(), s.Name)
	if err != nil {
		return err
	}
	if f.params, err = c.namedParams(s.Name, s.Arguments, kind.Get("inputSchema")); err != nil {
		return err
	}
	modes := kind.Get("delivery").Strings()
	if !slices.Contains(modes, "push") && !slices.Contains(modes, "poll") {
		return fault.Usage.Errorf("the server neither streams %q nor lets it be polled, and mcpq takes no webhooks", s.Name)
	}
	waiting := func() { c.opts.Streams.Notef("waiting for another watch to let go of %s", s.CursorFile) }
	if f.mark, err = bookmark.Open(ctx, s.CursorFile, s.Name, f.params.Get("arguments"), waiting); err != nil {
		return err
	}
	defer f.mark.Close()
	if slices.Contains(modes, "push") {
		if err := f.repeat(ctx, f.stream); !jsonrpc.HasCode(err, mcp.CodeUnsupported) || !slices.Contains(modes, "poll") {
			return err
		}
	}
	return f.repeat(ctx, f.poll)
}

func (f *follower) hasEnough() bool { return f.Count > 0 && f.printed >= f.Count }

// repeat makes one request after another. Each returns the pause that should follow it.
func (f *follower) repeat(ctx context.Context, request func(context.Context) (time.Duration, error)) error {
	for {
		pause, err := request(ctx)
		switch {
		case f.hasEnough():
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && (!f.hasBegun || !f.client.isTemporary(err)):
			return err
		case err != nil:
			if f.failures == 0 {
				f.client.opts.Streams.Warn(err.Error() + "; trying again")
			}
			pause = wait.Backoff(f.failures)
			pause, f.failures = pause+rand.N(pause), f.failures+1
		}
		if err := wait.For(ctx, pause); err != nil {
			return err
		}
	}
}

// isTemporary reports the failures of a server that is down, busy or restarting, also behind a bridge.
func (c *Client) isTemporary(err error) bool {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		relayed := rpc.Relayed()
		if relayed == nil {
			return rpc.Code == jsonrpc.CodeInternal || rpc.Code == mcp.CodeExhausted
		}
		err = relayed
	}
	kind, hasEnded := fault.KindOf(err), c.IsSession() && c.Conn.Err() != nil // A session does not come back.
	return !hasEnded && (kind == fault.Connection || kind == fault.Timeout || kind == fault.Protocol)
}

func (f *follower) request() rawjson.Value {
	return f.params.With("cursor", f.mark.Cursor.Or(rawjson.Value("null")))
}

// noteStart takes what a server says as it takes a request up: a poll's result, or a stream's confirmation.
func (f *follower) noteStart(report rawjson.Value) error {
	streams, cursor := f.client.opts.Streams, report.Get("cursor")
	if report.Get("truncated").True() && cursor.Present() {
		streams.Warn("the server reports a gap: events since the last cursor may have been skipped")
	}
	if !cursor.Present() && !f.mark.Cursor.Present() && (f.failures > 0 || !f.hasBegun && f.CursorFile != "") {
		streams.Warn("the server has no cursor for this event, so there is a gap whenever mcpq is not connected")
	}
	origin := ""
	if f.CursorFile != "" && !f.mark.Cursor.Present() {
		origin = " from now, since " + f.CursorFile + " has no cursor yet"
	}
	// Once there is a cursor, only what has been printed moves it: the events that follow may lie before this one.
	if !f.mark.Cursor.Present() && slices.Collect(report.Get("events").Elements()) == nil {
		if err := f.mark.Advance(nil, cursor); err != nil {
			return err
		}
	}
	if f.failures = 0; !f.hasBegun {
		f.hasBegun = true
		streams.Notef("watching%s", origin)
	}
	return nil
}

// printOnce prints an event unless it has before, and only then moves on to a cursor.
func (f *follower) printOnce(event, cursor rawjson.Value) error {
	id := event.Get("eventId")
	if !f.mark.Has(id) {
		if err := f.Print(event); err != nil {
			return err
		}
		f.printed++
	}
	return f.mark.Advance(id, cursor)
}

func (f *follower) poll(ctx context.Context) (pause time.Duration, err error) {
	asking, cancel := context.WithTimeoutCause(ctx, 3*usualHeartbeat, errSilent)
	defer cancel()
	result, err := f.client.Get(asking, mcp.PollEvents, f.request().With("maxEvents", rawjson.Int(pollSize)))
	if err != nil {
		return 0, err
	}
	before, printed := string(f.mark.Cursor), f.printed
	if err := f.noteStart(result); err != nil {
		return 0, err
	}
	for event := range result.Get("events").Elements() {
		if f.hasEnough() { // The batch's cursor would skip the rest of it.
			return 0, nil
		}
		if err := f.printOnce(event, nil); err != nil {
			return 0, err
		}
	}
	err = f.mark.Advance(nil, result.Get("cursor"))
	if result.Get("hasMore").True() && (string(f.mark.Cursor) != before || f.printed > printed) {
		return 0, err
	}
	return max(mcp.Milliseconds(result.Get("nextPollMs")), minPollPause), err
}

// stream holds the server's messages up while an event is being printed, so that none pile up here.
func (f *follower) stream(ctx context.Context) (pause time.Duration, err error) {
	ctx, cancel := context.WithCancel(ctx)
	messages, params := make(chan *jsonrpc.Message), f.request()
	call := wait.Start(func() (rawjson.Value, error) {
		return f.client.Conn.Call(ctx, mcp.StreamEvents, params, mcpconn.Handler{Notify: func(m *jsonrpc.Message) {
			_ = wait.Send(ctx, messages, m) // What is not taken has not moved the cursor.
		}})
	})
	defer func() { <-call.Done() }()
	defer cancel()
	for heartbeat := usualHeartbeat; err == nil && !f.hasEnough(); {
		select {
		case m := <-messages:
			if granted := mcp.Milliseconds(m.Params.Get("heartbeatMs")); m.Method == mcp.EventsActive && granted > 0 {
				heartbeat = max(granted, minPollPause)
			}
			err = f.receive(m)
		case <-call.Done():
			_, err = call.Wait(context.WithoutCancel(ctx))
			return 0, cmp.Or(f.client.explain(err), fault.Connection.Errorf("the server ended the stream"))
		case <-time.After(3 * heartbeat):
			return 0, errSilent
		}
	}
	return 0, err
}

func (f *follower) receive(m *jsonrpc.Message) error {
	switch params := m.Params; m.Method {
	case mcp.EventsActive:
		if err := f.noteStart(params); err != nil || !params.Get("truncated").True() {
			return err
		}
		return f.mark.Advance(nil, params.Get("cursor"))
	case mcp.Event:
		return f.printOnce(mcp.OffSubscription(m).Params, params.Get("cursor"))
	case mcp.EventsHeartbeat:
		return f.mark.Advance(nil, params.Get("cursor"))
	case mcp.EventsError:
		f.client.opts.Streams.Warn("the server reports: " + jsonrpc.DecodeError(params.Get("error")).Error())
	case mcp.EventsTerminated:
		return fault.RPC.Errorf("the server ended the subscription: %v", jsonrpc.DecodeError(params.Get("error")))
	}
	return nil
}
