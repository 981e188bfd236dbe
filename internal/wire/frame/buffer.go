// Package frame splits a byte stream into messages, and enforces a limit on their size. Parsing the messages belongs in package jsonrpc.
package frame

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

const (
	// DefaultLimit is the size of the largest message, unless the user sets another.
	DefaultLimit = 64 << 20

	// maxDiscard is how many bytes past the limit are skipped in search of the end of an oversized message.
	maxDiscard = 1 << 30

	chunkSize = 64 << 10
)

// TooLargeError reports a message over the limit.
type TooLargeError struct {
	Limit   int
	Outline rawjson.Value // Outline is the top level of the message.
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a message is larger than the limit of %s", units.FormatSize(e.Limit))
}

// Kind implements fault.Classified.
func (e *TooLargeError) Kind() fault.Kind { return fault.Protocol }

// Buffer gathers one message. It keeps chunks and joins them once, so its peak
// is twice the message; a growing slice would leave several copies behind.
type Buffer struct {
	Limit int
	// OnOverflow, if set, is called as soon as a message exceeds the limit, which may be long before the message ends.
	OnOverflow func(*TooLargeError)

	full    [][]byte
	last    []byte
	size    int
	outline *rawjson.Outline
}

// Write appends to the message. It fails only if the message exceeds the limit by more than maxDiscard.
func (b *Buffer) Write(p []byte) (int, error) {
	b.size += len(p)
	switch {
	case b.size <= b.Limit:
		b.keep(p)
	case b.outline == nil:
		b.overflow(p)
	case b.size-b.Limit > maxDiscard:
		return 0, fault.Protocol.Errorf("a message has no end after %s", units.FormatSize(maxDiscard))
	default:
		b.outline.Add(p)
	}
	return len(p), nil
}

func (b *Buffer) keep(p []byte) {
	if len(b.last) > 0 && len(b.last)+len(p) > max(chunkSize, cap(b.last)) {
		room := cap(b.last) - len(b.last)
		b.full = append(b.full, append(b.last, p[:room]...))
		b.last, p = make([]byte, 0, chunkSize), p[room:]
	}
	b.last = append(b.last, p...)
}

func (b *Buffer) overflow(p []byte) {
	b.outline = new(rawjson.Outline)
	for _, chunk := range append(b.full, b.last, p) {
		b.outline.Add(chunk)
	}
	b.full, b.last = nil, nil
	if b.OnOverflow != nil {
		b.OnOverflow(b.tooLarge())
	}
}

func (b *Buffer) tooLarge() *TooLargeError {
	return &TooLargeError{Limit: b.Limit, Outline: bytes.Clone(b.outline.Value())}
}

// Len returns the size of the message so far.
func (b *Buffer) Len() int { return b.size }

// Take returns the message, or a *TooLargeError, and resets the buffer.
func (b *Buffer) Take() ([]byte, error) {
	defer func() { *b = Buffer{Limit: b.Limit, OnOverflow: b.OnOverflow} }()
	switch {
	case b.outline != nil:
		return nil, b.tooLarge()
	case b.full == nil:
		return b.last, nil
	default:
		return bytes.Join(append(b.full, b.last), nil), nil
	}
}

// ReadAll reads a message that is the whole of r. Size is its length where
// that is known, and otherwise negative.
func ReadAll(r io.Reader, size int64, limit int) ([]byte, error) {
	switch {
	case size > int64(limit):
		return nil, &TooLargeError{Limit: limit}
	case size >= 0 && size <= chunkSize:
		message := make([]byte, size)
		_, err := io.ReadFull(r, message)
		return message, err
	}
	// Do not allocate a large declared size before the bytes arrive.
	buffer := Buffer{Limit: limit}
	if _, err := io.Copy(&buffer, io.LimitReader(r, int64(limit)+1)); err != nil {
		return nil, err
	}
	return buffer.Take()
}

// WithHint adds to a *TooLargeError the setting that raises the limit. Any other error stays as it is.
func WithHint(err error, names setting.Namer) error {
	if _, tooLarge := IsTooLarge(err); !tooLarge {
		return err
	}
	return fmt.Errorf(names.In("%w; raise it with {MaxMessage}"), err)
}

// IsTooLarge returns err as a *TooLargeError, if it is one.
func IsTooLarge(err error) (*TooLargeError, bool) { return errors.AsType[*TooLargeError](err) }
