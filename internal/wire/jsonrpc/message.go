// Package jsonrpc parses, builds and edits JSON-RPC 2.0 messages, and preserves the bytes in which they arrived. MCP's
// methods and fields belong in package mcp.
package jsonrpc

import (
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// Message is a request, a notification or a response. Raw is the whole of it,
// and the other fields are views into Raw. Messages are never modified: the
// With methods return copies.
type Message struct {
	Raw    rawjson.Value
	ID     rawjson.Value
	Method string
	Params rawjson.Value
	Result rawjson.Value
	Error  rawjson.Value

	version rawjson.Value
	// ids counts the members named "id". A peer's message may have duplicates.
	ids int
}

func index(raw rawjson.Value) *Message {
	m := &Message{Raw: raw}
	for name, value := range raw.Members() {
		switch {
		case name.Is("jsonrpc"):
			m.version = value
		case name.Is("id"):
			m.ID, m.ids = value, m.ids+1
		case name.Is("method"):
			m.Method = value.Text()
		case name.Is("params"):
			m.Params = value
		case name.Is("result"):
			m.Result = value
		case name.Is("error"):
			m.Error = value.Or(nil) // Some servers send "error":null beside a result.
		}
	}
	return m
}

// Split parses text into the message or the batch of messages that it holds.
// The error is for text that is not JSON; use Valid on each message.
func Split(text []byte) (messages []*Message, batch bool, err error) {
	value, err := rawjson.Parse(text)
	if err != nil {
		return nil, false, err
	}
	for element := range value.Elements() {
		messages = append(messages, index(element))
	}
	if len(messages) == 0 {
		return []*Message{index(value)}, false, nil
	}
	return messages, true, nil
}

// FromOutline reads what it can from the outline of a message that could not be parsed.
func FromOutline(outline rawjson.Value) *Message {
	m := index(outline)
	if _, err := rawjson.Parse(m.ID); err != nil || !m.hasID() {
		m.ID = nil
	}
	return m
}

// Valid reports whether m is a well-formed message of one of the three kinds.
func (m *Message) Valid() bool {
	if !m.Versioned() {
		return false
	}
	if m.Method == "" {
		return m.Error != nil || m.Result != nil && m.hasID()
	}
	return m.ID == nil || m.hasID()
}

// Versioned reports whether m claims to be JSON-RPC, unlike a JSON log line.
func (m *Message) Versioned() bool { return m.version.Is("2.0") }

func (m *Message) hasID() bool {
	return m.ID.Kind() == rawjson.String || m.ID.Kind() == rawjson.Number
}

// IsRequest reports whether m expects an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether m is an answer.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Outcome returns a response's result, or its error as an *Error.
func (m *Message) Outcome() (rawjson.Value, error) {
	if m.Error != nil {
		return nil, DecodeError(m.Error)
	}
	return m.Result, nil
}

// ErrorCode returns the code of an error response, and otherwise 0.
func (m *Message) ErrorCode() int { return int(m.Error.Get("code").Float()) }

// WithID returns a copy of m with another id. Every call on a shared connection comes through here twice, so it shifts the views of the other
// members instead of parsing the message again.
func (m *Message) WithID(id rawjson.Value) *Message {
	if m.ids != 1 || m.ID == nil || id == nil {
		return index(m.Raw.With("id", id))
	}
	at, edited := m.Raw.OffsetOf(m.ID), *m
	edited.Raw = slices.Concat(m.Raw[:at], id, m.Raw[at+len(m.ID):])
	edited.ID = edited.Raw[at:][:len(id)]
	for _, part := range []*rawjson.Value{&edited.Params, &edited.Result, &edited.Error, &edited.version} {
		if start := m.Raw.OffsetOf(*part); *part != nil && start > at {
			*part = edited.Raw[start+len(id)-len(m.ID):][:len(*part)]
		} else if *part != nil {
			*part = edited.Raw[start:][:len(*part)]
		}
	}
	return &edited
}

// WithParams returns m with other params.
func (m *Message) WithParams(params rawjson.Value) *Message {
	return index(m.Raw.With("params", params))
}

// WithResult returns m with another result.
func (m *Message) WithResult(result rawjson.Value) *Message {
	return index(m.Raw.With("result", result))
}

// WithError returns m with another error member.
func (m *Message) WithError(err rawjson.Value) *Message { return index(m.Raw.With("error", err)) }

// NewRequest builds a request. Nil params are left out.
func NewRequest(id rawjson.Value, method string, params rawjson.Value) *Message {
	return index(envelope(field{"id", id}, field{"method", rawjson.Quote(method)}, field{"params", params}))
}

// NewNotification builds a notification. Nil params are left out.
func NewNotification(method string, params rawjson.Value) *Message {
	return NewRequest(nil, method, params)
}

// NewResponse builds the answer to request id: err if there is one, and otherwise result.
func NewResponse(id, result rawjson.Value, err error) *Message {
	outcome := field{"result", result.Or(rawjson.NewObject())}
	if err != nil {
		outcome = field{"error", EncodeError(err)}
	}
	return index(envelope(field{"id", id.Or(rawjson.Value("null"))}, outcome))
}

// A field is a member of a message, whose name needs no escaping.
type field struct {
	name  string
	value rawjson.Value
}

// envelope builds a message of the fields that have a value. Every call passes through here, so it allocates once.
func envelope(fields ...field) rawjson.Value {
	const start = `{"jsonrpc":"2.0"`
	size := len(start) + len("}")
	for _, f := range fields {
		size += len(`,"":`) + len(f.name) + len(f.value)
	}
	raw := append(make(rawjson.Value, 0, size), start...)
	for _, f := range fields {
		if f.value != nil {
			raw = append(append(append(append(raw, `,"`...), f.name...), `":`...), f.value...)
		}
	}
	return append(raw, '}')
}

// Batch joins messages into an array, leaving out nils. It returns nil if none is left.
func Batch(messages []*Message) rawjson.Value {
	var raws []rawjson.Value
	for _, m := range messages {
		if m != nil {
			raws = append(raws, m.Raw)
		}
	}
	if raws == nil {
		return nil
	}
	return rawjson.ArrayOf(raws...)
}

// Key returns a map key for an id or a token. A peer that decodes and encodes
// it again may spell it differently: 1.0 comes back as 1, and "\u00e9" as "é".
func Key(id rawjson.Value) string {
	switch {
	case id.Kind() == rawjson.String:
		return `"` + id.Text()
	case slices.ContainsFunc(id, func(c byte) bool { return c == '.' || c == 'e' || c == 'E' }):
		return strconv.FormatFloat(id.Float(), 'f', -1, 64)
	default:
		return string(id)
	}
}

// Retyped converts the Key of a numeric id into the Key of the same id as a string, and the reverse.
func Retyped(key string) string {
	if text, isString := strings.CutPrefix(key, `"`); isString {
		return text
	}
	return `"` + key
}
