package jsonrpc

import (
	"errors"
	"fmt"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// The error codes of JSON-RPC itself.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// These keys in an error's data describe a failure that arose in mcpq, and not in the server behind it.
const (
	kindKey   = "mcpq/kind"
	publicKey = "mcpq/public"
	notRunKey = "mcpq/notRun"
)

// Error is the error member of a response.
type Error struct {
	Code    int           `json:"code"`
	Message string        `json:"message"`
	Data    rawjson.Value `json:"data,omitzero"`

	raw rawjson.Value
}

// Errorf formats an Error.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// MethodNotFound is the answer to a method that the receiver does not have.
func MethodNotFound(method string) *Error {
	return Errorf(CodeMethodNotFound, "method not found: %s", method)
}

// WithData returns e with a data member.
func (e *Error) WithData(data rawjson.Value) *Error {
	return &Error{Code: e.Code, Message: e.Message, Data: data}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// Kind implements fault.Classified.
func (e *Error) Kind() fault.Kind { return fault.RPC }

// Relayed returns the failure that an mcpq relay reported with e, or nil if e is a server's own error. It never sets NotRun, because the server
// may have run the request and be passing on the error of a request that it made itself.
func (e *Error) Relayed() *fault.Failure {
	kind := e.Data.Get(kindKey).Text()
	if kind == "" {
		return nil
	}
	return &fault.Failure{Class: fault.Kind(kind), Message: e.Message, Public: e.Data.Get(publicKey).Text()}
}

// SaysNotRun reports whether the relay that made e knew that the request had not run.
func (e *Error) SaysNotRun() bool { return e.Data.Get(notRunKey).True() }

// FailureError is the error with which a relay reports a failure.
func FailureError(f *fault.Failure) *Error {
	data := rawjson.NewObject().WithText(kindKey, string(f.Class))
	if f.Public != "" {
		data = data.WithText(publicKey, f.Public)
	}
	if f.NotRun {
		data = data.With(notRunKey, rawjson.Bool(true))
	}
	return &Error{Code: CodeInternal, Message: f.Message, Data: data}
}

// DecodeError reads an error member.
func DecodeError(raw rawjson.Value) *Error {
	return &Error{
		Code:    int(raw.Get("code").Float()),
		Message: raw.Get("message").Or(raw).Display(),
		Data:    raw.Get("data"),
		raw:     raw,
	}
}

// EncodeError returns the error member for err. A peer's error keeps its bytes.
func EncodeError(err error) rawjson.Value {
	rpc, ok := errors.AsType[*Error](err)
	if !ok || fault.KindOf(err) != fault.RPC {
		failure := fault.Describe(err)
		failure.NotRun = false // Only a session sends NotRun, and its client does not forward it.
		rpc = FailureError(failure)
	}
	if rpc.raw != nil {
		return rpc.raw
	}
	return rawjson.Of(rpc)
}

// HasCode reports whether err is a JSON-RPC error with the given code.
func HasCode(err error, code int) bool {
	rpc, ok := errors.AsType[*Error](err)
	return ok && rpc.Code == code
}
