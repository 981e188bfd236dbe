package fault

import (
	"errors"
	"strings"
)

// A Failure is an error as plain data. It preserves the error's kind and other properties when the error passes through a group or a socket.
type Failure struct {
	Class   Kind   `json:"kind"`
	Message string `json:"message"`
	// Public, if set, is shown instead of Message to everyone except the operator.
	Public string `json:"public,omitzero"`
	// NotRun is set if the request is known not to have run.
	NotRun bool `json:"notRun,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Kind implements Classified.
func (f *Failure) Kind() Kind { return f.Class }

func (f *Failure) mayHaveRun() bool   { return !f.NotRun }
func (f *Failure) publicText() string { return f.Public }

// Describe returns an error as a Failure, without its causes.
func Describe(err error) *Failure {
	f := &Failure{Class: KindOf(err), Message: err.Error(), NotRun: !MayHaveRun(err)}
	if inner, ok := errors.AsType[private](err); ok && inner.publicText() != "" {
		f.Public = inner.publicText()
		if context, found := strings.CutSuffix(f.Message, inner.Error()); found {
			f.Public = context + f.Public
		}
	}
	// The message of a login failure reveals the server's address and the operator's files, and only the operator can act on it.
	if f.Public == "" && f.Class == Auth {
		f.Public = "the server does not accept the login that is used for it"
	}
	return f
}

// Within returns a copy of the failure whose messages are prefixed with name, the part in which the failure arose.
func (f *Failure) Within(name string) *Failure {
	named := *f
	if named.Message = name + ": " + f.Message; f.Public != "" {
		named.Public = name + ": " + f.Public
	}
	return &named
}

type private interface {
	error
	publicText() string
}

// ForOperator marks an error whose text only the operator may see. Everyone else sees the text in public.
func ForOperator(err error, public string) error { return operatorsError{err, public} }

type operatorsError struct {
	error
	public string
}

func (e operatorsError) Unwrap() error      { return e.error }
func (e operatorsError) publicText() string { return e.public }

// A progress is an error that says whether its request may have run. The outermost progress in an error chain decides.
type progress interface {
	error
	mayHaveRun() bool
}

type progressError struct {
	error
	hasBegun bool
}

func (e progressError) Unwrap() error    { return e.error }
func (e progressError) mayHaveRun() bool { return e.hasBegun }

// NotRun marks the failure of a request that is known not to have run. It returns nil for nil.
func NotRun(err error) error {
	if err == nil {
		return nil
	}
	return progressError{err, false}
}

// Begun marks a failure that occurred after the server started on the request, overriding any NotRun inside it. It returns nil for nil.
func Begun(err error) error {
	if MayHaveRun(err) {
		return err
	}
	return progressError{err, true}
}

// MayHaveRun reports whether the failed request may have run. If it returns false, the request is safe to retry.
func MayHaveRun(err error) bool {
	known, isKnown := errors.AsType[progress](err)
	return !isKnown || known.mayHaveRun()
}
