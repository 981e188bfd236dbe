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

// kindKey marks an error that arose in mcpq, not in the server behind it.
const kindKey = "mcpq/kind"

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

// Relayed returns the failure that an mcpq relay reported with e, or nil if e
// is a server's own error.
func (e *Error) Relayed() error {
	if kind := e.Data.Get(kindKey).Text(); kind != "" {
		return fault.Kind(kind).Wrap(errors.New(e.Message))
	}
	return nil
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
	if kind := fault.KindOf(err); !ok || kind != fault.RPC {
		rpc = Errorf(CodeInternal, "%v", err).WithData(rawjson.NewObject().WithText(kindKey, string(kind)))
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
