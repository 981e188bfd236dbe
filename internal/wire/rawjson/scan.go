package rawjson

import "bytes"

// next returns the name or value that starts at or after offset at, and the
// offset that follows it. It returns nil at the end of the container.
func (v Value) next(at int) (Value, int) {
	for at < len(v) && isSeparator(v[at]) {
		at++
	}
	if at >= len(v) || v[at] == '}' || v[at] == ']' {
		return nil, at
	}
	end := v.endOfValue(at)
	return v[at:end], end
}

func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

func (v Value) endOfValue(at int) int {
	switch v[at] {
	case '"':
		return v.endOfString(at)
	case '{', '[':
		return v.endOfContainer(at)
	}
	for at < len(v) && !isSeparator(v[at]) && v[at] != '}' && v[at] != ']' {
		at++
	}
	return at
}

func (v Value) endOfContainer(at int) int {
	for depth := 0; at < len(v); at++ {
		switch v[at] {
		case '"':
			at = v.endOfString(at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return len(v)
}

// endOfString jumps from quote to quote: most bytes of a large message are in
// strings, and IndexByte crosses them many times faster than a loop.
func (v Value) endOfString(at int) int {
	for at++; ; at++ {
		distance := bytes.IndexByte(v[at:], '"')
		if distance < 0 {
			return len(v)
		}
		at += distance
		backslashes := 0
		for v[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}

// OffsetOf returns where part, which must be a slice of v, begins.
func (v Value) OffsetOf(part Value) int { return cap(v) - cap(part) }

// Depth returns how deeply objects and arrays are nested in v.
func (v Value) Depth() (deepest int) {
	for at, depth := 0, 0; at < len(v); at++ {
		switch v[at] {
		case '"':
			at = v.endOfString(at) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	return deepest
}
