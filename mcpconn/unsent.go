package mcpconn

import (
	"errors"

	"mcpq/internal/base/fault"
)

// MayHaveRun is false for the failure of a request that is known not to have run, and so can be made again later.
func MayHaveRun(err error) bool { return fault.MayHaveRun(err) }

// markIfUnsent marks the refusals that are known to have come before the server acted.
func markIfUnsent(err error) error {
	if _, isDescribed := errors.AsType[*fault.Failure](err); isDescribed || err == nil { // A group's member has said how far it got.
		return err
	}
	status, isRefused := errors.AsType[*statusError](err)
	isDenied := fault.KindOf(err) == fault.Auth && (!isRefused || !status.isAnswered() && !status.unreadable)
	if isNotRun(err) || isDialError(err) || isDenied || isRefused && status.isBusy() && status.hasNotRun() {
		return fault.NotRun(err)
	}
	return err
}
