package mcpconn

import (
	"errors"

	"mcpq/internal/base/fault"
)

// A progressError says how far a request had got. The outermost one in a chain counts.
type progressError struct {
	error
	mayHaveRun bool
}

func (e progressError) Unwrap() error { return e.error }

// MayHaveRun is false for the failure of a request that is known not to have run, and so can be made again later.
func MayHaveRun(err error) bool {
	progress, isKnown := errors.AsType[progressError](err)
	return !isKnown || progress.mayHaveRun
}

// begun marks a failure that follows the server's having taken up the request. It returns nil for nil.
func begun(err error) error {
	if MayHaveRun(err) {
		return err
	}
	return progressError{err, true}
}

// markIfUnsent knows the same refusals as lead to a resend, once the resends have run out.
func markIfUnsent(err error) error {
	if err == nil {
		return nil
	}
	status, isRefused := errors.AsType[*statusError](err)
	isDenied := fault.KindOf(err) == fault.Auth && (!isRefused || !status.isAnswered() && !status.unreadable)
	if isNotRun(err) || isDialError(err) || isDenied || isRefused && status.asksToResend() {
		return progressError{err, false}
	}
	return err
}
