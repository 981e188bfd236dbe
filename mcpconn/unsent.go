package mcpconn

import (
	"errors"

	"mcpq/internal/base/fault"
)

// MayHaveRun reports whether the request that failed with err may have run. If it returns false, the request is safe to retry.
func MayHaveRun(err error) bool { return fault.MayHaveRun(err) }

// markIfUnsent marks err with fault.NotRun if the failure is known to have happened before the server acted on the request.
func markIfUnsent(err error) error {
	// A Failure, as from a group's member, already says whether it ran.
	if _, isDescribed := errors.AsType[*fault.Failure](err); isDescribed || err == nil {
		return err
	}
	status, isRefused := errors.AsType[*statusError](err)
	isDenied := fault.KindOf(err) == fault.Auth && (!isRefused || !status.isAnswered() && !status.unreadable)
	if isNotRun(err) || isDialError(err) || isDenied || isRefused && status.isBusy() && status.isSafeToResend() {
		return fault.NotRun(err)
	}
	return err
}
