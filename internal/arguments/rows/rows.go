// Package rows reads a table as people save one, and makes each row a tool's arguments.
package rows

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// A Row is one record of the input.
type Row struct {
	// Number is the row as a spreadsheet counts, the line on which a JSON value begins, or its place in a JSON array.
	Number int
	// Input is the row as it was: a JSON value, or an object of the header's names and the cells' texts.
	Input rawjson.Value
	// Saved is Input with the cells as the file spells them, which is what a journal knows the row by.
	Saved rawjson.Value
	// Arguments is nil if there is an Err, which concerns only this row.
	Arguments rawjson.Value
	Err       error
}

// A Reader gives the rows one by one, and then io.EOF. One goroutine uses it.
type Reader interface {
	Next() (Row, error)
	// Header returns an object with the columns that are known before any row, each of them null.
	Header() rawjson.Value
}

// Options say what the rows are for.
type Options struct {
	// Schema is that of the tool's arguments.
	Schema schema.Schema
	// Given are the keys that every call has anyway.
	Given []args.Key
	// Whole takes each JSON value as it is, and refuses a table.
	Whole   bool
	NoCheck bool
	// RawCells keeps the apostrophe with which a table guards a cell that a spreadsheet would evaluate.
	RawCells bool
	// Limit bounds the bytes of one row.
	Limit int
	Note  func(string)

	// folded has the names that the schema has at a key, by their folded forms.
	folded map[string]map[string]string
}

// Open reads as far as the header, if there is one, and fails if that cannot serve.
func Open(in io.Reader, opts Options) (Reader, error) {
	opts.folded = map[string]map[string]string{}
	buffered := bufio.NewReaderSize(in, 64<<10)
	switch isJSON, err := startsWithJSON(buffered); {
	case err != nil:
		return nil, err
	case isJSON:
		return newJSONReader(buffered, opts), nil
	case opts.Whole:
		return nil, errors.New("a table needs a TOOL for its columns to be the arguments of")
	default:
		return openTable(buffered, opts)
	}
}

// startsWithJSON looks past space and comments, and waits for no more input than it needs. Nothing at all counts as JSON.
func startsWithJSON(in *bufio.Reader) (bool, error) {
	for size := 1; ; size = in.Buffered() + 1 {
		_, err := in.Peek(size)
		seen, _ := in.Peek(in.Buffered()) // That much is there.
		start := skipComments(seen)
		inner := skipComments(start[min(1, len(start)):])
		switch {
		case bytes.HasPrefix(seen, []byte("PK\x03\x04")), bytes.HasPrefix(seen, []byte("\xd0\xcf\x11\xe0")):
			return false, errors.New("it is a workbook or an archive; save the sheet as CSV UTF-8")
		case len(start) > 0 && start[0] == '[' && len(inner) > 0: // A title may begin with a bracket too.
			return strings.IndexByte(`{["]`, inner[0]) >= 0, nil
		case len(start) > 0 && start[0] != '[' && string(start) != "/":
			return start[0] == '{', nil
		case errors.Is(err, io.EOF), errors.Is(err, bufio.ErrBufferFull):
			return len(start) == 0 && errors.Is(err, io.EOF) || len(start) > 0 && start[0] == '[', nil
		case err != nil:
			return false, err
		}
	}
}

func skipComments(text []byte) []byte {
	for {
		switch text = bytes.TrimSpace(text); {
		case bytes.HasPrefix(text, []byte("/*")):
			_, text, _ = bytes.Cut(text, []byte("*/"))
		case bytes.HasPrefix(text, []byte("#")), bytes.HasPrefix(text, []byte("//")):
			text = text[len(text)-len(bytes.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })):]
		default:
			return text
		}
	}
}
