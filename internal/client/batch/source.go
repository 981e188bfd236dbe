package batch

// This file splits the input into lines for the workers.

import (
	"bytes"
	"errors"
	"io"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/rows"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

// A source returns the next line, or nil after the last. If reading fails, it returns one last line that holds the error.
type source func() *Line

// open returns a source for the input and, for a table, its header.
func (b *Batch) open(in io.Reader, note func(string)) (_ source, header rawjson.Value, err error) {
	if !b.Rows {
		return b.jsonLines(frame.NewReader(in, b.client.MaxMessage)), nil, nil
	}
	opts := rows.Options{Schema: b.input, Whole: b.Tool == "", NoCheck: b.NoCheck, RawCells: b.RawCells, Limit: b.client.MaxMessage, Note: note}
	for _, word := range b.Words {
		key, _ := args.Locate(word.Key, b.input) // Open has already rejected a key that is nested too deeply.
		opts.Given = append(opts.Given, key)
	}
	reader, err := rows.Open(in, opts)
	if err != nil {
		return nil, nil, fault.Usage.Errorf("--rows: %w", err)
	}
	return rowsOf(reader), reader.Header(), nil
}

func (b *Batch) jsonLines(in *frame.Reader) source {
	number, isOver := 0, false
	return func() *Line {
		for !isOver {
			text, err := in.Line()
			if errors.Is(err, io.EOF) {
				break
			}
			_, tooLarge := frame.IsTooLarge(err)
			isOver = err != nil && !tooLarge
			if number++; err != nil || !isBlankOrComment(bytes.TrimSpace(text)) {
				return &Line{Number: number, EndsInput: isOver, text: text, Err: fault.Usage.Wrap(frame.WithHint(err, b.client.Options.NameSetting))}
			}
		}
		return nil
	}
}

func isBlankOrComment(line []byte) bool {
	return len(line) == 0 || line[0] == '#' || bytes.HasPrefix(line, []byte("//"))
}

func rowsOf(in rows.Reader) source {
	last, isOver := 0, false
	return func() *Line {
		if isOver {
			return nil
		}
		row, err := in.Next()
		switch isOver = err != nil; {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return &Line{Number: last + 1, EndsInput: true, Err: fault.Usage.Errorf("--rows: %w; nothing more is read", err)}
		}
		last = row.Number
		return &Line{Number: row.Number, Row: row.Input, text: row.Saved.Or(row.Input), request: row.Arguments, Err: fault.Usage.Wrap(row.Err)}
	}
}
