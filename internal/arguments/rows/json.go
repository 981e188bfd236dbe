package rows

import (
	"bufio"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"mcpq/internal/arguments/args"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// maxRemembered limits the caches of column names. A JSON member that is not sent is reported once, when it enters the cache.
const maxRemembered = 4096

// A jsonReader reads rows from a JSON array, or from a stream of JSON values such as JSON Lines.
type jsonReader struct {
	Options
	values  splitter
	columns map[string]column
}

func newJSONReader(in *bufio.Reader, opts Options) *jsonReader {
	return &jsonReader{opts, splitter{in: in, limit: opts.Limit, line: 1}, map[string]column{}}
}

// Header implements Reader.
func (r *jsonReader) Header() rawjson.Value { return nil }

// Next implements Reader.
func (r *jsonReader) Next() (row Row, err error) {
	text, err := r.values.next()
	if err != nil {
		return row, err
	}
	row.Number = r.values.number
	switch row.Input, err = textfile.JSON(text); {
	case !utf8.Valid(text):
		row.Input, err = rawjson.QuoteBytes(string(text)), errors.New("it is not UTF-8; save the file as UTF-8")
	case err != nil:
		row.Input = rawjson.Quote(text)
	case row.Input.Kind() != rawjson.Object:
		err = fmt.Errorf("expected an object, not %s", row.Input.Kind())
	case r.Whole:
		row.Input = row.Input.Compact()
		row.Arguments = row.Input
	default:
		row.Input = row.Input.Compact()
		row.Arguments, err = r.arguments(row.Input)
	}
	if err != nil {
		row.Err = fmt.Errorf("row %d: %w", row.Number, err)
	}
	return row, nil
}

// arguments converts a JSON row to arguments, keeping each value's type.
// A null is omitted like an empty cell, unless the schema accepts null.
func (r *jsonReader) arguments(object rawjson.Value) (rawjson.Value, error) {
	var tree args.Tree
	var unsent []string
	names := sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for name := range object.Members() {
			names[name.Text()] = true
		}
		return names
	})
	for name, value := range object.Members() {
		c, isKnown := r.columns[string(name)]
		if !isKnown {
			c = r.column(name.Text())
			if c.isSent = c.isSent && !r.isGiven(c); len(r.columns) < maxRemembered {
				if r.columns[string(name)] = c; !c.isSent {
					unsent = append(unsent, c.name)
				}
			}
		}
		if c.isSent && (value.Present() || c.key.Schema.MatchesType(value)) && (c.isExact || !names()[c.key.Text]) {
			if value.Kind() == rawjson.Number {
				value = rawjson.Value(withoutZeroFraction(string(value), c.key.Schema))
			}
			if err := tree.Set(c.key, value); err != nil {
				return nil, err
			}
		}
	}
	r.noteUnsent(unsent)
	return tree.Over(nil)
}
