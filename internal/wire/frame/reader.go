package frame

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
)

// Reader reads messages that end at a newline.
type Reader struct {
	Buffer
	in *bufio.Reader
}

// NewReader returns a Reader of messages of up to limit bytes.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{Buffer: Buffer{Limit: limit}, in: bufio.NewReaderSize(r, chunkSize)}
}

// Line returns the next line, without its ending. The last line needs none.
// After a *TooLargeError, reading can go on.
func (r *Reader) Line() ([]byte, error) {
	for {
		part, readErr := r.in.ReadSlice('\n')
		if readErr == nil {
			part = part[:len(part)-1]
		}
		if _, err := r.Write(part); err != nil {
			return nil, err
		}
		switch {
		case errors.Is(readErr, bufio.ErrBufferFull):
		case readErr != nil && r.Len() == 0:
			return nil, readErr
		default:
			line, err := r.Take()
			return bytes.TrimSuffix(line, []byte("\r")), err
		}
	}
}

// Message returns the next line that is not blank or, where that line begins a
// block of Content-Length headers, the body that they announce.
func (r *Reader) Message() (message []byte, headed bool, err error) {
	length := int64(-1)
	for {
		line, err := r.Line()
		if err != nil {
			return nil, false, err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch blank := len(bytes.TrimSpace(line)) == 0; {
		case blank && length >= 0:
			message, err = r.body(length)
			return message, true, err
		case blank, bytes.EqualFold(name, []byte("Content-Type")):
		case bytes.EqualFold(name, []byte("Content-Length")):
			if length = parseLength(value); length < 0 {
				return line, false, nil
			}
		default:
			return line, false, nil
		}
	}
}

// parseLength returns a negative number for anything but a length.
func parseLength(value []byte) int64 {
	length, err := strconv.ParseInt(string(bytes.TrimSpace(value)), 10, 64)
	if err != nil {
		return -1
	}
	return length
}

func (r *Reader) body(length int64) ([]byte, error) {
	if _, err := io.CopyN(&r.Buffer, r.in, length); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return r.Take()
}
