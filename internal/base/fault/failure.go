package fault

import (
	"errors"
	"strings"
)

// A Failure is an error as plain data. It keeps all that mcpq knows of one across a group or a socket.
type Failure struct {
	Class   Kind   `json:"kind"`
	Message string `json:"message"`
	// Public, if set, takes the place of Message for anybody but the operator.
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
	// The advice for a login names the server's address and the operator's files, and only the operator can follow it.
	if f.Public == "" && f.Class == Auth {
		f.Public = "the server does not accept the login that is used for it"
	}
	return f
}

// Within returns the failure with the name of the part in which it arose in front.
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

// ForOperator marks an error whose text only the operator may see. Others are told public.
func ForOperator(err error, public string) error { return operatorsError{err, public} }

type operatorsError struct {
	error
	public string
}

func (e operatorsError) Unwrap() error      { return e.error }
func (e operatorsError) publicText() string { return e.public }

// A progress is an error that says how far its request had got. The outermost one in a chain counts.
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

// Begun marks a failure that came after the server had taken up the request. It returns nil for nil.
func Begun(err error) error {
	if MayHaveRun(err) {
		return err
	}
	return progressError{err, true}
}

// MayHaveRun is false for the failure of a request that is known not to have run, and so can be made again later.
func MayHaveRun(err error) bool {
	known, isKnown := errors.AsType[progress](err)
	return !isKnown || known.mayHaveRun()
}
