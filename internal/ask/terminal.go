// Package ask answers a server's questions, either from the user's flags or by prompting at the terminal.
// It also has mcpq's other interactive dialogs. Prompts belong here, so that Terminal can keep them from overlapping.
package ask

import (
	"context"
	"errors"
	"io"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// Terminal serializes prompts, so that the user has one conversation at a time even if several servers ask at once.
// It is safe for concurrent use.
type Terminal struct {
	streams *output.Streams
	turn    wait.Lock
}

// NewTerminal returns the Terminal for some streams. A process should have only one.
func NewTerminal(streams *output.Streams) *Terminal {
	return &Terminal{streams: streams, turn: wait.NewLock()}
}

// ReadLine waits until the terminal is free, and reads a line without a prompt.
func (t *Terminal) ReadLine(ctx context.Context) (string, error) {
	if err := t.turn.Acquire(ctx); err != nil {
		return "", err
	}
	defer t.turn.Release()
	return t.streams.AskContext(ctx, "")
}

// converse waits until the terminal is free, and runs talk. If the user presses Ctrl-D, it fails because the question was not answered.
func (t *Terminal) converse(ctx context.Context, talk func() (rawjson.Value, error)) (rawjson.Value, error) {
	if err := t.turn.Acquire(ctx); err != nil {
		return nil, err
	}
	defer t.turn.Release()
	result, err := talk()
	if errors.Is(err, io.EOF) {
		return nil, fault.Input.Errorf("the question was not answered")
	}
	return result, err
}

// Agrees asks a question to which the default answer is no.
func (t *Terminal) Agrees(ctx context.Context, question string) (bool, error) {
	line, err := t.streams.AskContext(ctx, question+" [y/N] ")
	return isYes(line), err
}
