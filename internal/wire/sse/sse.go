// Package sse reads and writes server-sent events, by the WHATWG rules.
package sse

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"time"

	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

// MediaType is the content type of an event stream.
const MediaType = "text/event-stream"

// KeepAlive is a comment, which readers ignore.
const KeepAlive = ": keep-alive\n\n"

// maxField bounds field names, and every value but data.
const maxField = 8 << 10

// Event is one event. An unnamed event is named "message".
type Event struct {
	Name string
	Data []byte
}

// Position is what a client needs to resume a stream.
type Position struct {
	LastID string
	Retry  time.Duration
}

// Reader reads events. Its Buffer holds the data of the event being read.
type Reader struct {
	frame.Buffer
	Position

	in               *bufio.Reader
	name, id         string
	hasData          bool
	started, afterCR bool
}

// NewReader returns a Reader of events with up to limit bytes of data, which
// carries on from an earlier position.
func NewReader(r io.Reader, limit int, from Position) *Reader {
	return &Reader{Buffer: frame.Buffer{Limit: limit}, Position: from, id: from.LastID, in: bufio.NewReader(r)}
}

// Next returns the next event that has data. An event that the stream's end
// cuts short is dropped. After a *frame.TooLargeError, reading can go on.
func (r *Reader) Next() (Event, error) {
	for {
		field, hasValue, err := r.readFieldName()
		if err != nil {
			return Event{}, err
		}
		if field == "" && !hasValue {
			if event, err := r.dispatch(); err != nil || len(event.Data) > 0 {
				return event, err
			}
		} else if err := r.readField(field, hasValue); err != nil {
			return Event{}, err
		}
	}
}

func (r *Reader) dispatch() (event Event, err error) {
	if event.Name = r.name; event.Name == "" {
		event.Name = "message"
	}
	r.LastID, r.name, r.hasData = r.id, "", false
	event.Data, err = r.Take()
	return event, err
}

func (r *Reader) readFieldName() (name string, hasValue bool, err error) {
	if r.afterCR {
		r.afterCR = false
		r.skip('\n')
	}
	var field shortField
	end, err := r.copyUntil(&field, ":\r\n")
	if !r.started {
		r.started, field = true, bytes.TrimPrefix(field, []byte("\uFEFF"))
	}
	return string(field), end == ':', err
}

func (r *Reader) readField(name string, hasValue bool) error {
	var value shortField
	var into io.Writer = &value
	if name == "data" {
		if into = &r.Buffer; r.hasData {
			if _, err := r.Write([]byte("\n")); err != nil {
				return err
			}
		}
		r.hasData = true
	}
	if hasValue {
		r.skip(' ')
		if _, err := r.copyUntil(into, "\r\n"); err != nil {
			return err
		}
	}
	r.set(name, value)
	return nil
}

func (r *Reader) set(name string, value []byte) {
	switch name {
	case "event":
		r.name = string(value)
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			r.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			r.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

func (r *Reader) skip(c byte) {
	if next, err := r.in.Peek(1); err == nil && next[0] == c {
		_, _ = r.in.Discard(1) // That byte has just been peeked at.
	}
}

// copyUntil copies up to the first of the stop bytes, and returns that byte.
func (r *Reader) copyUntil(w io.Writer, stops string) (byte, error) {
	for {
		if _, err := r.in.Peek(1); err != nil {
			return 0, err
		}
		window, _ := r.in.Peek(r.in.Buffered()) // What is buffered can always be peeked at.
		part := window
		for _, stop := range []byte(stops) {
			part, _, _ = bytes.Cut(part, []byte{stop})
		}
		if _, err := w.Write(part); err != nil {
			return 0, err
		}
		_, _ = r.in.Discard(len(part)) // Those bytes have just been peeked at.
		if len(part) < len(window) {
			end, err := r.in.ReadByte()
			r.afterCR = end == '\r'
			return end, err
		}
	}
}

// shortField keeps the first maxField bytes written to it.
type shortField []byte

func (f *shortField) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), maxField-len(*f))]...)
	return len(p), nil
}

// Encode returns the parts of an event, to be written one after another. Data
// is JSON, or other text without line breaks.
func Encode(name string, data rawjson.Value) [][]byte {
	return [][]byte{[]byte("event: " + name + "\ndata: "), data.OneLine(), []byte("\n\n")}
}
