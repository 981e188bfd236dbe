package spool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
)

// Rows is a temporary file of rows of strings, which it preserves byte for byte. One goroutine uses it, and then calls Discard.
type Rows struct {
	*File
	out   *bufio.Writer
	count int
}

// NewRows returns an empty Rows.
func NewRows() (*Rows, error) {
	file, err := New()
	if err != nil {
		return nil, err
	}
	return &Rows{File: file, out: bufio.NewWriter(file)}, nil
}

// Add appends a row.
func (r *Rows) Add(cells []string) {
	record := binary.AppendUvarint(r.out.AvailableBuffer(), uint64(len(cells)))
	for _, cell := range cells {
		record = append(binary.AppendUvarint(record, uint64(len(cell))), cell...)
	}
	r.count++
	_, _ = r.out.Write(record) // Writing to a File does not fail.
}

// Each calls take for each row, in order.
func (r *Rows) Each(take func(cells []string)) error {
	err := r.out.Flush()
	in := bufio.NewReader(r.Reader())
	for i := 0; i < r.count && err == nil; i++ {
		var cells []string
		if cells, err = readRow(in); err == nil {
			take(cells)
		}
	}
	return err
}

func readRow(in *bufio.Reader) ([]string, error) {
	count, err := binary.ReadUvarint(in)
	cells := make([]string, count)
	for i := range cells {
		size, sizeErr := binary.ReadUvarint(in)
		cell := make([]byte, size)
		_, readErr := io.ReadFull(in, cell)
		cells[i], err = string(cell), cmp.Or(err, sizeErr, readErr)
	}
	return cells, err
}
