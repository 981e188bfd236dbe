package batch

// This file checks a line's outcome against its own expectations and the batch's assertions.

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// expectations are the "assert" and "expect" members of a line that is a whole request.
type expectations struct {
	assertions output.Assertions
	// isError is set if the server is expected to answer with an error.
	isError bool
}

// readExpectations parses a line's expectations. It runs before the call, so that a line with invalid ones is not sent.
func (b *Batch) readExpectations(line *Line) (err error) {
	line.ID = line.request.Get("id")
	expect, assert := line.request.Get("expect"), line.request.Get("assert")
	if line.expects.isError = expect.Is("error"); expect != nil && !line.expects.isError {
		return fault.Usage.Errorf(`"expect" can only be "error"`)
	}
	if assert.Kind() == rawjson.String {
		assert = rawjson.ArrayOf(assert)
	}
	var sources []string
	if assert != nil && assert.Decode(&sources) != nil {
		return fault.Usage.Errorf(`"assert" must be a filter, or an array of them`)
	}
	line.expects.assertions, err = output.CompileAssertions(sources, b.Scope)
	return err
}

// judge returns why a line has failed, or nil. Only an error from the server or the tool satisfies an expected error. A
// lost connection or a timeout does not.
func (b *Batch) judge(ctx context.Context, line *Line) error {
	own := cmp.Or(line.Err, output.ToolFailure(line.Result))
	switch kind := fault.KindOf(own); {
	case own != nil && (!line.expects.isError || kind != fault.RPC && kind != fault.Failed):
		return own
	case own == nil && line.expects.isError && !b.DryRun:
		line.unmet = fault.Failed.Wrap(errors.New("an error was expected, but the call succeeded"))
	case !b.DryRun && len(b.Assertions)+len(line.expects.assertions) > 0:
		line.unmet = slices.Concat(b.Assertions, line.expects.assertions).Check(ctx, b.Object(line))
	}
	return line.unmet
}

// IsUnmet reports whether the line failed only because an assertion or an expected error was not met.
func (l *Line) IsUnmet() bool { return l.unmet != nil }

// Object returns a line as it is printed.
func (b *Batch) Object(line *Line) rawjson.Value {
	object := rawjson.NewObject().With("line", rawjson.Int(int64(line.Number))).With("id", line.ID).With("row", line.Row)
	if line.Err != nil {
		object = object.With("error", b.Streams.ErrorJSON(line.Err))
	} else {
		object = object.With("params", line.Params).With("result", line.Result)
	}
	if line.unmet != nil {
		object = object.WithText("unmet", b.Streams.Secrets.Redact(line.unmet.Error()))
	}
	return object
}

// hasFailed reports whether the server answered the line with an unexpected error.
func (b *Batch) hasFailed(line *Line) bool {
	own := cmp.Or(line.Err, output.ToolFailure(line.Result))
	return (fault.KindOf(own) == fault.RPC || fault.KindOf(own) == fault.Failed) && !line.expects.isError
}
