package client

import (
	"cmp"
	"context"
	"strings"
	"time"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// This file tells the user what a command is waiting for when the server is silent and no timeout is set.

const silenceLimit = 30 * time.Second

// A silence is a timer that prints a note once the server has been silent for silenceLimit. A nil silence does nothing.
type silence struct {
	timer *time.Timer
}

func (c *Client) watchSilence(method string, params rawjson.Value) *silence {
	if c.Timeout > 0 || method == mcp.Listen {
		return nil
	}
	return &silence{time.AfterFunc(silenceLimit, func() {
		if isLoggingIn := c.Options.WaitingForUser; isLoggingIn != nil && isLoggingIn() {
			return
		}
		subject := strings.TrimSpace(method + " " + cmp.Or(params.Get("name").Text(), params.Get("uri").Text(), params.Get("taskId").Text()))
		if _, isTold := c.awaited.LoadOrStore(subject, nil); !isTold {
			c.opts.Streams.Notef("still waiting for %s to answer %s, after %s; set a limit with --timeout or MCPQ_TIMEOUT",
				c.Plan, subject, units.FormatDuration(silenceLimit))
		}
	})}
}

// resetOnActivity wraps a handler so that a notification resets the timer, and the timer is stopped while a question is being answered.
func (s *silence) resetOnActivity(h mcpconn.Handler) mcpconn.Handler {
	if s == nil {
		return h
	}
	notify, answer := h.Notify, h.Answer
	h.Notify = func(m *jsonrpc.Message) {
		if s.timer.Stop() {
			s.timer.Reset(silenceLimit)
		}
		notify(m)
	}
	h.Answer = func(ctx context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
		if s.timer.Stop() {
			defer s.timer.Reset(silenceLimit)
		}
		return answer(ctx, question)
	}
	return h
}

func (s *silence) stop() {
	if s != nil {
		s.timer.Stop()
	}
}
