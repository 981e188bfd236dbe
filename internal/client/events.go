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
	// usualHeartbeat is the heartbeat interval until the server announces its own. After three silent intervals, the request is retried.
	usualHeartbeat = 30 * time.Second
)

var errSilent = fault.Timeout.Errorf("the server has gone silent")

// A Subscription says which events are wanted.
type Subscription struct {
	Name       string
	Arguments  *Arguments
	CursorFile string
	// Count, if set, is the number of events after which to stop.
	Count int
	// Print writes an event. The event must be flushed when Print returns, because the cursor then moves past it.
	Print func(event rawjson.Value) error
}

// A follower holds the state of a running Subscription. It is used by one goroutine.
type follower struct {
	Subscription
	client  *Client
	params  rawjson.Value
	mark    *bookmark.Bookmark
	printed int
	// failures counts the failed requests since the server last accepted one.
	failures int
	hasBegun bool
}

// FollowEvents prints each event once, until s.Count is reached or ctx ends. After a lost connection, it resumes from its cursor.
func (c *Client) FollowEvents(ctx context.Context, s Subscription) error {
	f := &follower{Subscription: s, client: c}
	err := f.follow(ctx)
	if fault.KindOf(err) == fault.Timeout && !f.hasBegun { // This must not look like a watch that timed out with no events.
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
	waiting := func() { c.opts.Streams.Notef("waiting for another watch to unlock %s", s.CursorFile) }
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

// repeat calls request in a loop, and retries temporary failures with backoff. request returns how long to pause before the next call.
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

// isTemporary reports whether an error means that the server is down, busy or restarting, even if a bridge relayed the error.
func (c *Client) isTemporary(err error) bool {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		relayed := rpc.Relayed()
		if relayed == nil {
			return rpc.Code == jsonrpc.CodeInternal || rpc.Code == mcp.CodeExhausted
		}
		err = relayed
	}
	kind, hasEnded := fault.KindOf(err), c.IsSession() && c.Conn.Err() != nil // A session that has ended never restarts.
	return !hasEnded && (kind == fault.Connection || kind == fault.Timeout || kind == fault.Protocol)
}

func (f *follower) request() rawjson.Value {
	return f.params.With("cursor", f.mark.Cursor.Or(rawjson.Value("null")))
}

// noteStart handles the server's acceptance of a request, which is a poll's result or a stream's confirmation.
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
	// Take this cursor only as a starting point. An existing cursor advances only after printing, because the next events
	// may be older than this cursor.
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

// printOnce prints an event unless it was printed before, and only then advances the cursor.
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
		if f.hasEnough() { // Saving the result's cursor would skip its remaining events.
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

// stream receives pushed events. It blocks the server's messages while an event is being printed, so that they do not pile up in memory.
func (f *follower) stream(ctx context.Context) (pause time.Duration, err error) {
	ctx, cancel := context.WithCancel(ctx)
	messages, params := make(chan *jsonrpc.Message), f.request()
	call := wait.Start(func() (rawjson.Value, error) {
		return f.client.Conn.Call(ctx, mcp.StreamEvents, params, mcpconn.Handler{Notify: func(m *jsonrpc.Message) {
			_ = wait.Send(ctx, messages, m) // A dropped message does not advance the cursor.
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
