// Package args converts command-line words such as k=v into a JSON object of arguments, and back.
// It uses package schema to choose each value's type, and leaves validation to that package.
package args

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// Arg is one parsed word. If the word names a file, the file has already been read.
type Arg struct {
	Key string
	// Text is the value of a k=v word. The schema decides its JSON type later.
	Text string
	// Value is the value of a word in any other form. Its type does not depend on the schema.
	Value  rawjson.Value
	isJSON bool
}

// Source reads the files that words name.
type Source struct {
	Stdin io.Reader
	Limit int

	usedStdin bool
}

// ReserveStdin marks stdin as in use, so that a word which tries to read it fails.
func (s *Source) ReserveStdin() { s.usedStdin = true }

// Parse reads words of the forms k=v, k:=JSON, k@FILE and k:@FILE.
func (s *Source) Parse(words []string) ([]Arg, error) {
	list := make([]Arg, len(words))
	for i, word := range words {
		key, operator, operand := split(word)
		if key == "" || operator == "" {
			return nil, fmt.Errorf("%.80q is not an argument; write key=value, key:=JSON or key@FILE", secret.Words(word))
		}
		var err error
		if list[i], err = s.parse(key, operator, operand); err != nil {
			return nil, fmt.Errorf("argument %q: %w", key, err)
		}
	}
	return list, nil
}

// FileOf returns the path of the file that a word reads its value from, or "" if it reads no file.
func FileOf(word string) string {
	if _, operator, operand := split(word); strings.HasSuffix(operator, "@") && operand != "-" {
		return operand
	}
	return ""
}

func split(word string) (key, operator, operand string) {
	i := strings.IndexAny(word, "=@")
	if i < 0 {
		return word, "", ""
	}
	key = strings.TrimSuffix(word[:i], ":")
	return key, word[len(key) : i+1], word[i+1:]
}

func (s *Source) parse(key, operator, operand string) (arg Arg, err error) {
	arg = Arg{Key: key, isJSON: operator[0] == ':'}
	switch {
	case !utf8.ValidString(key) || operator == "=" && !utf8.ValidString(operand):
		err = errNotText
	case operator == "=":
		arg.Text = operand
	case operator == ":=":
		arg.Value, err = strictJSON(operand)
	case operator == "@":
		arg.Value, err = s.text(operand)
	default:
		arg.Value, err = s.json(operand)
	}
	return arg, err
}

var errNotText = errors.New("not UTF-8 text, which is all that JSON can carry; encode it, for example with base64")

func strictJSON(text string) (rawjson.Value, error) {
	value, err := rawjson.Parse([]byte(text))
	return value.OneLine(), err
}

// Object reads a JSON object that is given inline, as @FILE, or as - for stdin. Empty text gives an empty object.
func (s *Source) Object(text string) (value rawjson.Value, err error) {
	switch {
	case text == "":
		return rawjson.NewObject(), nil
	case text == "-" || text[0] == '@':
		value, err = s.json(strings.TrimPrefix(text, "@"))
	default:
		value, err = strictJSON(text)
	}
	if err == nil && value.Kind() != rawjson.Object {
		err = fmt.Errorf("expected a JSON object, not %s", value.Kind())
	}
	return value, err
}

func (s *Source) text(path string) (rawjson.Value, error) {
	data, err := s.read(path)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is %w", path, errNotText)
	}
	return rawjson.Quote(data), err
}

func (s *Source) json(path string) (rawjson.Value, error) {
	data, err := s.read(path)
	if err != nil {
		return nil, err
	}
	if data = textfile.Decode(data); !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not UTF-8; save it as UTF-8", path)
	}
	value, err := textfile.JSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value.Compact(), nil
}

func (s *Source) read(path string) ([]byte, error) {
	if path == "-" {
		if s.usedStdin {
			return nil, errors.New("stdin can be read only once")
		}
		s.usedStdin = true
		return textfile.ReadAll(s.Stdin, "stdin", s.Limit)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return textfile.ReadAll(file, path, s.Limit)
}
