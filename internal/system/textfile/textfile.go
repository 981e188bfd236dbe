// Package textfile reads text files with size limits. It tolerates what hand-edited files contain: byte order marks, UTF-16,
// and JSON with comments and trailing commas. Writing files belongs in package outfile.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// MaxSize bounds config files, manifests and snapshots.
const MaxSize = 64 << 20

// NewReader returns r as UTF-8, whichever byte order mark it starts with.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for bytes in memory.
func Decode(saved []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), saved) // It replaces what it cannot decode, and does not fail.
	return text
}

// Read returns a file's text.
func Read(path string) ([]byte, error) {
	file, err := Open(path, MaxSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(NewReader(file), path, MaxSize)
}

// Open opens a file for reading, unless its size shows that it is over a limit.
func Open(path string, limit int) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > int64(limit) {
		return nil, TooLarge(path, limit)
	}
	return os.Open(path)
}

// TooLarge is the error for a file that is over a limit.
func TooLarge(name string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %s", name, units.FormatSize(limit))
}

// A Stamp changes when its file is written. A missing file has the zero Stamp.
type Stamp struct{ Size, Modified int64 }

// StampOf returns a file's Stamp.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}
}

// ReadExactly returns a file's bytes, for writing them back.
func ReadExactly(path string) ([]byte, error) {
	file, err := Open(path, MaxSize)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, path, MaxSize)
}

// ReadAll reads up to limit bytes, and fails if there are more.
func ReadAll(r io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, TooLarge(name, limit)
	}
	return data, err
}

// ReadLine returns the trimmed contents of a file that holds one value, such as a token. It fails if the file is blank.
func ReadLine(path string) (string, error) {
	text, err := Read(path)
	value := strings.TrimSpace(string(text))
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return value, err
}

// ReadLines returns a file's Lines.
func ReadLines(path string) ([]string, error) {
	text, err := Read(path)
	return Lines(text), err
}

// Lines returns the lines of a text, trimmed, without blank ones and # comments.
func Lines(text []byte) (lines []string) {
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}

// JSON parses JSON that may have comments and trailing commas. Offsets in the
// result are those in text, less any leading space; see Locate.
func JSON(text []byte) (rawjson.Value, error) {
	value, err := rawjson.Parse(text)
	if err == nil || errors.Is(err, rawjson.ErrTooDeep) {
		return value, err
	}
	if tooMuch := CheckValues(text); tooMuch != nil {
		return nil, fmt.Errorf("%w, and %w", err, tooMuch)
	}
	standard, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	if err != nil {
		problem := strings.TrimPrefix(err.Error(), "hujson: ")
		if end := strings.IndexAny(problem, "\r\n"); end >= 0 { // The parser quotes a string up to the next quote, wherever that is.
			problem = problem[:end] + " (is a closing quote missing?)"
		}
		return nil, errors.New(problem)
	}
	return rawjson.Parse(standard)
}

// CheckValues rejects text that is too deeply nested or has too many values for the parsers that allow comments. Those parsers
// recurse without a limit, and allocate a few hundred bytes for each value.
func CheckValues(text []byte) error {
	const maxValues = 500_000
	switch {
	case Nesting(text) > rawjson.MaxDepth:
		return rawjson.ErrTooDeep
	case bytes.Count(text, []byte(",")) > maxValues:
		return fmt.Errorf("the file has too many values: a format that allows comments is limited to %d commas", maxValues)
	default:
		return nil
	}
}

// IsBlank reports whether text has nothing but space and comments.
func IsBlank(text []byte) bool {
	if start := bytes.TrimSpace(text); len(start) > 0 && start[0] != '/' || CheckValues(text) != nil {
		return false
	}
	_, err := hujson.Parse(append(bytes.Clone(text), "\n0"...))
	return err == nil
}

// Nesting returns a bound on how deeply the brackets in text are nested.
func Nesting(text []byte) (deepest int) {
	depth := 0
	for _, c := range text {
		switch c {
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}
