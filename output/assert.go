package output

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// An Assertion is a jq program that holds if it has at least one output, and no output is false or null. It is safe for concurrent use.
type Assertion struct {
	source string
	filter *Filter
}

// Assertions is a list of assertions that must all hold.
type Assertions []Assertion

// CompileAssertions compiles each jq program in sources as an assertion.
func CompileAssertions(sources []string, scope *Scope) (all Assertions, err error) {
	for _, source := range sources {
		filter, err := compile(source, scope)
		if err != nil {
			return nil, fault.Usage.Errorf("the assertion `%s`: %w", source, err)
		}
		all = append(all, Assertion{source, filter})
	}
	return all, nil
}

// Check returns an error that names each assertion that fails for the input, with the value that the assertion saw.
func (all Assertions) Check(ctx context.Context, input rawjson.Value) error {
	var failures []string
	for _, a := range all {
		switch reason, err := a.whyNot(ctx, input); {
		case err != nil:
			return err
		case reason != "":
			failures = append(failures, fmt.Sprintf("the assertion `%s` failed: %s", a.source, reason))
		}
	}
	if failures == nil {
		return nil
	}
	return fault.Failed.Wrap(errors.New(strings.Join(failures, "\n")))
}

// errEnough stops a filter early, since its outputs may never end.
var errEnough = errors.New("no more outputs are needed")

func (a Assertion) whyNot(ctx context.Context, input rawjson.Value) (reason string, err error) {
	reason = "it has no output"
	err = a.filter.run(ctx, input, false, func(value rawjson.Value) error {
		if reason = ""; !isTrue(value) {
			reason = "it gave " + string(value)
			return errEnough
		}
		return nil
	})
	if failure, isFilter := errors.AsType[FilterError](err); isFilter {
		return failure.err.Error(), nil
	}
	if err != nil && !errors.Is(err, errEnough) || reason == "" {
		return "", err
	}
	return a.explain(ctx, reason, input), nil
}

func isTrue(value rawjson.Value) bool { return value.Present() && string(value) != "false" }

// explain describes a failure. For a comparison it shows the value of the left side, which says more than "false". Otherwise it
// shows the input.
func (a Assertion) explain(ctx context.Context, reason string, input rawjson.Value) string {
	const mostValues, mostColumns = 5, 300
	left := leftSide(a.source)
	var seen []string
	if filter, err := compile(left, a.filter.scope); left != "" && err == nil {
		_ = filter.run(ctx, input, false, func(value rawjson.Value) error { // Even after an error, the outputs so far are shown.
			if seen = append(seen, string(value)); len(seen) == mostValues {
				return errEnough
			}
			return nil
		})
	}
	if seen == nil {
		return reason + " for " + truncate(string(input.OneLine()), mostColumns)
	}
	return left + " is " + truncate(strings.Join(seen, ", "), mostColumns)
}

// leftSide returns the program with its final comparison replaced by the left operand, or "" if it does not end in a comparison.
func leftSide(source string) string {
	query, _ := gojq.Parse(source) // The source has already compiled, so it parses.
	last := query
	for last.Op == gojq.OpPipe {
		last = last.Right
	}
	if !slices.Contains([]gojq.Operator{gojq.OpEq, gojq.OpNe, gojq.OpLt, gojq.OpLe, gojq.OpGt, gojq.OpGe}, last.Op) || last.FuncDefs != nil {
		return ""
	}
	*last = *last.Left
	return query.String()
}
