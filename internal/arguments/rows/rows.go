// Package rows reads CSV, TSV or JSON input, and converts each row into the arguments of one tool call.
// It tolerates what people and spreadsheets put in such files, such as titles and comments. It makes no calls itself.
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
	// Number is the row number as a spreadsheet shows it. For JSON, it is the value's first line, or its position in the top-level array.
	Number int
	// Input is the original row: a JSON value, or an object that maps the header's names to the cells' text.
	Input rawjson.Value
	// Saved is like Input, but the cells keep the file's escaping. A journal identifies the row by this value.
	Saved rawjson.Value
	// Arguments is nil if Err is set. Err applies only to this row, and reading can continue.
	Arguments rawjson.Value
	Err       error
}

// A Reader returns rows one at a time, and then io.EOF. It is not safe for concurrent use.
type Reader interface {
	Next() (Row, error)
	// Header returns an object with a null member for each column of a table's header. It returns nil for JSON input.
	Header() rawjson.Value
}

// Options configure how rows are read and converted to arguments.
type Options struct {
	// Schema is the tool's input schema.
	Schema schema.Schema
	// Given are the keys that the command line sets for every call. Columns for these keys are not sent.
	Given []args.Key
	// Whole passes each JSON object on unchanged, without mapping it to the schema. CSV and TSV input is then an error.
	Whole   bool
	NoCheck bool
	// RawCells keeps the leading apostrophe that stops a spreadsheet from evaluating a cell as a formula.
	RawCells bool
	// Limit is the maximum size of one row, in bytes.
	Limit int
	Note  func(string)

	// folded caches, for each path in the schema, a map from folded property names to the declared names.
	folded map[string]map[string]string
}

// Open detects the input's format and returns a Reader. For a table it reads the header, and fails if the header does not fit the tool.
func Open(in io.Reader, opts Options) (Reader, error) {
	opts.folded = map[string]map[string]string{}
	buffered := bufio.NewReaderSize(in, 64<<10)
	switch isJSON, err := startsWithJSON(buffered); {
	case err != nil:
		return nil, err
	case isJSON:
		return newJSONReader(buffered, opts), nil
	case opts.Whole:
		return nil, errors.New("a table needs a TOOL, because its columns are that tool's arguments")
	default:
		return openTable(buffered, opts)
	}
}

// startsWithJSON reports whether the input is JSON, skipping whitespace and comments.
// It blocks for no more input than it needs. Empty input counts as JSON.
func startsWithJSON(in *bufio.Reader) (bool, error) {
	for size := 1; ; size = in.Buffered() + 1 {
		_, err := in.Peek(size)
		seen, _ := in.Peek(in.Buffered()) // Peeking at buffered bytes cannot fail.
		start := skipComments(seen)
		inner := skipComments(start[min(1, len(start)):])
		switch {
		case bytes.HasPrefix(seen, []byte("PK\x03\x04")), bytes.HasPrefix(seen, []byte("\xd0\xcf\x11\xe0")):
			return false, errors.New("it is a workbook or an archive; save the sheet as CSV UTF-8")
		case len(start) > 0 && start[0] == '[' && len(inner) > 0: // A table's title may also begin with a bracket.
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
