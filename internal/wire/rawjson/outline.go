package rawjson

const (
	maxOutline       = 8 << 10
	maxOutlineString = 512
)

// Outline keeps the top level of an object that is too large, too deep or too broken to parse. That is enough to find a message's id and method.
// Nested values are emptied, and long strings are truncated.
type Outline struct {
	text              Value
	depth, stringSize int
	inString, escaped bool
}

// OutlineOf returns the outline of text.
func OutlineOf(text []byte) Value {
	var outline Outline
	outline.Add(text)
	return outline.Value()
}

// Value returns the outline so far. It is readable, but need not be valid JSON.
func (o *Outline) Value() Value { return o.text }

// Add takes the next part of the text.
func (o *Outline) Add(text []byte) {
	for _, c := range text {
		if o.keeps(c) && len(o.text) < maxOutline {
			o.text = append(o.text, c)
		}
	}
}

func (o *Outline) keeps(c byte) bool {
	switch {
	case o.inString:
		return o.keepsInString(c) && o.depth == 1
	case o.depth == 0 && c != '{' && c != '[':
		return false
	case c == '"':
		o.inString, o.stringSize = true, 0
	case c == '{' || c == '[':
		o.depth++
		return o.depth <= 2
	case c == '}' || c == ']':
		o.depth--
		return o.depth <= 1
	}
	return o.depth == 1 && c > ' '
}

// keepsInString keeps or drops an escape sequence as a whole, so that truncation never leaves the closing quote escaped.
func (o *Outline) keepsInString(c byte) bool {
	switch {
	case o.escaped:
		o.escaped = false
		return o.stringSize <= maxOutlineString
	case c == '"':
		o.inString = false
		return true
	}
	o.escaped = c == '\\'
	o.stringSize++
	return o.stringSize <= maxOutlineString
}
