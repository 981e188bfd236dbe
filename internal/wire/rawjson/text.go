package rawjson

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Quote encodes a string. JSON cannot carry invalid UTF-8, which becomes
// U+FFFD: callers that must not lose bytes check first.
func Quote[Text ~string | ~[]byte](text Text) Value {
	return AppendQuote(make([]byte, 0, len(text)+2), text)
}

// AppendQuote is Quote onto the end of a buffer.
func AppendQuote[Text ~string | ~[]byte](buffer []byte, text Text) []byte {
	buffer, _ = jsontext.AppendQuote(buffer, text) // The only failure is invalid UTF-8, which is replaced.
	return buffer
}

// QuoteBytes is like Quote, but preserves invalid UTF-8. Strict parsers reject the result, but Text returns the original bytes.
func QuoteBytes(text string) Value {
	if utf8.ValidString(text) {
		return Quote(text)
	}
	quoted, start := Value(`"`), 0
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			quoted, start = append(append(quoted, Quote(text[start:i]).unquoted()...), text[i]), i+1
		}
	}
	return append(quoted, Quote(text[start:])[1:]...)
}

func (v Value) unquoted() []byte {
	if v.Kind() != String || len(v) < 2 {
		return nil
	}
	return v[1 : len(v)-1]
}

// Is reports whether the value is the given string, however it is escaped.
func (v Value) Is(text string) bool {
	body := v.unquoted()
	if len(body) > 0 && text != "" && body[0] != text[0] && body[0] != '\\' { // This settles most comparisons of names.
		return false
	}
	if bytes.IndexByte(body, '\\') >= 0 {
		return v.Text() == text
	}
	return v.Kind() == String && string(body) == text
}

// Text returns a string's text.
func (v Value) Text() string {
	if body := v.unquoted(); bytes.IndexByte(body, '\\') < 0 {
		return string(body)
	}
	var text strings.Builder
	text.Grow(len(v))
	_ = v.WriteText(&text) // A Builder cannot fail.
	return text.String()
}

// Display returns a string's text, and any other value as JSON.
func (v Value) Display() string {
	if v.Kind() == String {
		return v.Text()
	}
	return string(v.OneLine())
}

// WriteText writes a string's text in many small pieces, without holding a
// copy of it. Bytes that are not valid UTF-8 go through unchanged.
func (v Value) WriteText(w io.Writer) error {
	var quoted, decoded []byte
	for rest := v.unquoted(); len(rest) > 0; {
		n := bytes.IndexByte(rest, '\\')
		if n < 0 {
			n = len(rest)
		}
		piece := rest[:n]
		if n == 0 {
			n = lengthOfEscapes(rest)
			quoted = append(append(append(quoted[:0], '"'), rest[:n]...), '"')
			decoded, _ = jsontext.AppendUnquote(decoded[:0], quoted) // A lone surrogate becomes U+FFFD.
			piece = decoded
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

// lengthOfEscapes returns the length of the run of escapes at the start of text. Decoding a whole run keeps surrogate pairs together.
func lengthOfEscapes(text []byte) int {
	n := 0
	for n < len(text) && text[n] == '\\' {
		if n+1 < len(text) && text[n+1] == 'u' {
			n += len("XXXX")
		}
		n += len(`\n`)
	}
	return min(n, len(text))
}
