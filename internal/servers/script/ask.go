package script

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"mcpq/internal/base/units"
	"mcpq/internal/relay/suspend"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ask is a suspend.Asker that fails with a *commandFailure if the caller does not answer within answerTimeout.
func (r *runner) ask(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
	silence := &commandFailure{reason: `no answer came within "answerTimeout", which is ` + units.FormatDuration(r.answerTimeout)}
	ctx, cancel := context.WithTimeoutCause(ctx, r.answerTimeout, silence)
	defer cancel()
	return suspend.Ask(ctx, requests)
}

// confirm asks the command's confirmation question, if it has one, and fails unless the answer is yes.
func (c *command) confirm(ctx context.Context, arguments rawjson.Value) error {
	if c.question == nil {
		return nil
	}
	const key = "confirm"
	responses, err := c.runner.ask(ctx, rawjson.NewObject().With(key, mcp.Confirmation(c.question.text(arguments))))
	if err == nil && !mcp.IsYes(responses.Get(key)) {
		return &commandFailure{reason: "not confirmed, so nothing was run"}
	}
	return err
}

// An inquiry handles the questions that one run of a command asks. It is safe for concurrent use.
type inquiry struct {
	runner *runner
	stop   context.CancelCauseFunc
	// undeclared is the latest error for a question that needs a capability that the caller has not declared.
	undeclared atomic.Pointer[jsonrpc.Error]
}

// variables returns the environment variables that let a command run "mcpq ask" until ctx ends.
func (q *inquiry) variables(ctx context.Context) []string {
	self, _ := os.Executable() // If this program has no path, then MCPQ_BIN is rightly empty.
	return []string{"MCPQ_BIN=" + self, q.runner.askListener.Open(ctx, q.answer)}
}

func (q *inquiry) answer(ctx context.Context, requests rawjson.Value) (rawjson.Value, error) {
	responses, err := q.runner.ask(ctx, requests)
	if _, isSilence := errors.AsType[*commandFailure](err); isSilence {
		q.stop(err)
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == mcp.CodeMissingCapability {
		q.undeclared.Store(refusal)
	}
	return responses, err
}
