package policy

import (
	"encoding/hex"
	"slices"
	"strings"
)

// matchGlob matches text against a glob with * and ?. Unlike path.Match, it treats a slash as an ordinary character.
func matchGlob(glob, text string) bool {
	pattern, name := []rune(glob), []rune(text)
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}

// matchURI matches a URI against a glob, including spellings that a server may treat as the same resource: with
// percent escapes, extra slashes or backslashes, localhost, a query or a fragment.
func matchURI(glob, uri string) bool {
	glob = plainURI(glob)
	if end := strings.IndexAny(uri, "?#"); end >= 0 && matchGlob(glob, plainURI(uri[:end])) {
		return true
	}
	return matchGlob(glob, plainURI(uri))
}

func plainURI(uri string) string {
	scheme, rest, _ := strings.Cut(strings.ToLower(unescaped(uri)), ":")
	segments := strings.FieldsFunc(rest, isSlash)
	if scheme == "file" && len(segments) > 0 && segments[0] == "localhost" {
		segments = segments[1:]
	}
	return scheme + ":" + strings.Join(segments, "/")
}

func isSlash(r rune) bool { return r == '/' || r == '\\' }

// hasDotSegment reports whether a URI's path has a . or .. segment, which could escape the folder that a glob allows.
func hasDotSegment(uri string) bool {
	segments := strings.FieldsFunc(uri, func(r rune) bool { return isSlash(r) || r == '?' || r == '#' || r == ':' })
	return slices.Contains(segments, "..") || slices.Contains(segments, ".")
}

// unescaped decodes each valid escape. Unlike url.PathUnescape, it does not give up at a stray percent sign.
func unescaped(uri string) string {
	parts := strings.Split(uri, "%")
	for i, part := range parts[1:] {
		if decoded, err := hex.DecodeString(part[:min(2, len(part))]); err == nil && len(decoded) == 1 {
			parts[i+1] = string(decoded) + part[2:]
		} else {
			parts[i+1] = "%" + part
		}
	}
	return strings.Join(parts, "")
}
