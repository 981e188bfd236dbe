package rows

import (
	"bufio"
	"errors"
	"io"

	"mcpq/internal/wire/frame"
)

// This file splits a table into rows before CSV parsing, so that the CSV reader never gets a row that exceeds the limits.

// maxCells is the number of columns in a spreadsheet. A row may have more cells only if the header does too.
const maxCells = 16384

// A recordReader finds the end of each row, tracking quotes in the same way as the CSV reader. It is not safe for concurrent use.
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
	// afterQuote is the state after a quote inside a quoted cell. That quote may be the closing one.
	afterQuote
)

// next returns the text of the next row, or io.EOF. Reading can continue after a *frame.TooLargeError.
// Cells past maxCells are collapsed into one, because each would cost the CSV reader forty bytes. That cell is blank only if they all were.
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
