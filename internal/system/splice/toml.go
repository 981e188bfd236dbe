package splice

// This file finds tables by matching lines, so text inside a multi-line string can be mistaken for a table. The caller must
// therefore parse the result and check that it is as intended.

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// SetTOML gives a key of a table a value, and adds the table if need be.
func SetTOML(text []byte, value rawjson.Value, path ...string) ([]byte, error) {
	table, key, newline := path[:len(path)-1], path[len(path)-1], newlineOf(text)
	pair := tomlKey(key) + " = " + tomlValue(value)
	start, end := findTable(text, table, "")
	if start < 0 {
		gap := strings.Repeat(newline, min(len(text), 1))
		if len(text) > 0 && text[len(text)-1] != '\n' {
			gap += newline
		}
		names := make([]string, len(table))
		for i, name := range table {
			names[i] = tomlKey(name)
		}
		return replace(text, len(text), len(text), gap+"["+strings.Join(names, ".")+"]"+newline+pair+newline), nil
	}
	const quoted = `"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`
	old := regexp.MustCompile(`(?m)^[ \t]*(` + keyPattern(key) + `[ \t]*=[ \t]*(?:` + quoted + `|\[(?:` + quoted + `|#.*|[^\]"'#])*\]))`)
	if at := old.FindSubmatchIndex(text[start:end]); at != nil {
		return replace(text, start+at[2], start+at[3], pair), nil
	}
	end = len(bytes.TrimRight(text[:end], "\r\n"))
	return replace(text, end, end, newline+pair), nil
}

// RemoveTOML takes out a table and those within it, each with the empty line above it.
func RemoveTOML(text []byte, table ...string) ([]byte, error) {
	start, end := findTable(text, table, within)
	if start < 0 {
		return nil, errors.New("it is not written as a table of its own")
	}
	for ; start >= 0; start, end = findTable(text, table, within) {
		if newline := newlineOf(text); bytes.HasSuffix(text[:start], []byte("\n"+newline)) {
			start -= len(newline)
		}
		text = replace(text, start, end, "")
	}
	return text, nil
}

// within is the pattern for the rest of the name of a table inside another.
const within = `(?:\.[^\]\n]+)?`

// SourceTOML returns a table and those inside it as they are written, with their comments.
func SourceTOML(text []byte, table ...string) string {
	var source strings.Builder
	for start, end := findTable(text, table, within); start >= 0; start, end = findTable(text, table, within) {
		source.WriteString(newlineOf(text) + string(text[start:end]))
		text = text[end:]
	}
	return source.String()
}

// RestoreTOML appends a text from SourceTOML.
func RestoreTOML(text []byte, source string) []byte {
	return slices.Concat(text, []byte(source))
}

// findTable returns the offsets at which a table's header begins and its last key ends, or -1 for both. Comments after the last
// key belong to the next table.
func findTable(text []byte, table []string, suffix string) (start, end int) {
	names := make([]string, len(table))
	for i, name := range table {
		names[i] = `[ \t]*` + keyPattern(name) + `[ \t]*`
	}
	header := regexp.MustCompile(`(?m)^[ \t]*\[` + strings.Join(names, `\.`) + suffix + `\].*\n?`).FindIndex(text)
	if header == nil {
		return -1, -1
	}
	end, at := header[1], header[1]
	for line := range bytes.Lines(text[at:]) {
		at += len(line)
		switch line = bytes.TrimSpace(line); {
		case bytes.HasPrefix(line, []byte("[")):
			return header[0], end
		case len(line) > 0 && line[0] != '#':
			end = at
		}
	}
	return header[0], end
}

func tomlKey(name string) string {
	if regexp.MustCompile(`^[\w-]+$`).MatchString(name) {
		return name
	}
	return string(rawjson.Quote(name))
}

func keyPattern(name string) string {
	spellings := []string{tomlKey(name), string(rawjson.Quote(name)), "'" + name + "'"}
	for i, spelling := range spellings {
		spellings[i] = regexp.QuoteMeta(spelling)
	}
	return "(?:" + strings.Join(slices.Compact(spellings), "|") + ")"
}

// tomlValue formats a JSON value as inline TOML. It relies on scalars having the same syntax in both.
func tomlValue(value rawjson.Value) string {
	if value.Kind() != rawjson.Object && value.Kind() != rawjson.Array {
		return string(value)
	}
	var parts []string
	for name, member := range value.Members() {
		parts = append(parts, tomlKey(name.Text())+" = "+tomlValue(member))
	}
	for element := range value.Elements() {
		parts = append(parts, tomlValue(element))
	}
	return string(value[:1]) + strings.Join(parts, ", ") + string(value[len(value)-1:])
}
