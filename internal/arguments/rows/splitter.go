package rows

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"mcpq/internal/base/units"
)

// A splitter splits a stream into JSON values, and a top-level array into its elements.
// Unlike a JSON decoder, it skips comments and extra commas, and continues after a malformed value.
type splitter struct {
	in    *bufio.Reader
	limit int
	// number is the Row.Number of the last value read.
	number, line, elements int
	inArray                bool
}

func (s *splitter) next() ([]byte, error) {
	for {
		switch c, err := s.readCode(); {
		case errors.Is(err, io.EOF) && s.inArray:
			return nil, errors.New("the array is not closed, so the input may have been cut short")
		case err != nil:
			return nil, err
		case c <= ' ', c == ',':
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			s.inArray = c == '['
		default:
			if s.number = s.line; s.inArray {
				s.elements++
				s.number = s.elements
			}
			return s.value(c)
		}
	}
}

// readCode reads the next byte, and must not be called inside a string. It returns a comment as one whitespace byte.
func (s *splitter) readCode() (byte, error) {
	c, err := s.read()
	if c != '#' && c != '/' {
		return c, err
	}
	if next, _ := s.in.Peek(1); c == '/' && string(next) == "*" { // The next read reports any failure.
		_, err = s.read()
		for last := byte(0); err == nil && (last != '*' || c != '/'); {
			last = c
			c, err = s.read()
		}
		return ' ', err
	} else if c == '/' && string(next) != "/" {
		return c, nil
	}
	for err == nil && c != '\n' {
		c, err = s.read()
	}
	return c, err
}

func (s *splitter) read() (byte, error) {
	c, err := s.in.ReadByte()
	if c == '\n' {
		s.line++
	}
	return c, err
}

// value reads the rest of the value whose first byte is c.
// A malformed value ends at a string that is not closed on its line, or before a line that can only be the start of the next row.
func (s *splitter) value(c byte) (text []byte, err error) {
	depth, last := 0, c
	for ; err == nil && len(text) <= s.limit; c, err = s.readCode() {
		isWhole := true
		switch text = append(text, c); c {
		case '"':
			text, isWhole = s.restOfString(text)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if c > ' ' {
			last = c
		}
		if !isWhole || depth <= 0 && s.endsValue(c) || c == '\n' && strings.IndexByte("[,:", last) < 0 && s.isNext("{") {
			return text, nil
		}
	}
	if len(text) > s.limit {
		return nil, fmt.Errorf("row %d is larger than the limit of %s", s.number, units.FormatSize(s.limit))
	}
	if errors.Is(err, io.EOF) {
		return text, nil
	}
	return nil, err
}

func (s *splitter) endsValue(c byte) bool {
	return c == '}' || c == ']' || c == '\n' || s.isNext(",]\n")
}

func (s *splitter) isNext(choices string) bool {
	next, err := s.in.Peek(1)
	return err == nil && strings.IndexByte(choices, next[0]) >= 0
}

func (s *splitter) restOfString(text []byte) (_ []byte, isWhole bool) {
	for isEscaped := false; len(text) <= s.limit; {
		c, err := s.read()
		if err != nil || c == '\n' {
			return text, false
		}
		if text = append(text, c); c == '"' && !isEscaped {
			break
		}
		isEscaped = c == '\\' && !isEscaped
	}
	return text, true
}
