package rows

import (
	"bufio"
	"errors"
	"io"

	"mcpq/internal/wire/frame"
)

// This file cuts a table into its rows, so that the CSV reader is given only a row that is within the limits.

// maxCells is as many as a spreadsheet's row has. A row may have more only if its header does.
const maxCells = 16384

// A recordReader follows quotes as the CSV reader does. One goroutine uses it.
type recordReader struct {
	in        *bufio.Reader
	separator byte
	isPadded  bool
	maxCells  int
	record    frame.Buffer

	separators int
	state      cellState
}

type cellState int

const (
	atStart cellState = iota
	inPlainCell
	inQuotes
	// afterQuote follows a quote within quotes, which may end the cell.
	afterQuote
)

// next returns a row's text, or io.EOF. After a *frame.TooLargeError, reading can go on. The cells
// past maxCells become one, which is blank only if they all were: each would cost the CSV reader forty bytes.
func (r *recordReader) next() ([]byte, error) {
	r.separators, r.state = 0, atStart
	hasMore := false
	for {
		part, err := r.in.ReadSlice('\n')
		kept := 0
		for _, c := range part {
			if r.separators < r.maxCells {
				kept++
			} else if c != r.separator && c > ' ' {
				hasMore = true
			}
			r.step(c)
		}
		if _, err := r.record.Write(part[:kept]); err != nil {
			return nil, err
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull), err == nil && r.state == inQuotes:
		case err != nil && (r.record.Len() == 0 || !errors.Is(err, io.EOF)):
			return nil, err
		default:
			text, err := r.record.Take()
			if hasMore {
				text = append(text, '?')
			}
			return text, err
		}
	}
}

func (r *recordReader) step(c byte) {
	switch {
	case r.state == inQuotes:
		if c == '"' {
			r.state = afterQuote
		}
	case c == r.separator:
		r.state, r.separators = atStart, r.separators+1
	case c == '\n', r.state == afterQuote && c == '\r', r.state == atStart && r.isPadded && (c == ' ' || c == '\t'):
	case r.state == afterQuote, r.state == atStart && c == '"':
		r.state = inQuotes
	default:
		r.state = inPlainCell
	}
}
