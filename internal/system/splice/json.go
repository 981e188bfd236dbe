// Package splice sets or removes one member of a JSON or TOML file and preserves every other byte. It is for files that users
// or other programs own.
package splice

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mcpq/internal/wire/rawjson"
)

// A layout is a file's line ending and indentation. Both are empty if the file is all on one line.
type layout struct{ newline, indent string }

func layoutOf(text []byte) layout {
	if !bytes.Contains(bytes.TrimSpace(text), []byte("\n")) && len(bytes.TrimSpace(text)) > len("{}") {
		return layout{}
	}
	l := layout{newline: newlineOf(text)}
	for line := range bytes.Lines(text) {
		if rest := bytes.TrimLeft(line, " \t"); l.indent == "" && bytes.HasPrefix(rest, []byte(`"`)) {
			l.indent = string(line[:len(line)-len(rest)])
		}
	}
	l.indent = cmp.Or(l.indent, "  ")
	return l
}

func newlineOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

func (l layout) lineAt(depth int) string { return l.newline + strings.Repeat(l.indent, depth) }

// format gives each member of an object a line, and keeps an array on one.
func (l layout) format(value rawjson.Value, depth int) string {
	var parts []string
	for name, member := range value.Members() {
		parts = append(parts, l.lineAt(depth+1)+string(name)+": "+l.format(member, depth+1))
	}
	if parts != nil {
		return "{" + strings.Join(parts, ",") + l.lineAt(depth) + "}"
	}
	return inline(value)
}

func inline(value rawjson.Value) string {
	if value.Kind() != rawjson.Array {
		return string(value)
	}
	var parts []string
	for element := range value.Elements() {
		parts = append(parts, string(element))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// SetJSON sets the member at path to value, and creates any missing parent objects. The text may have comments.
func SetJSON(text []byte, value rawjson.Value, path ...string) ([]byte, error) {
	at, err := parse(text)
	if err != nil {
		return nil, err
	}
	l := layoutOf(text)
	for depth, name := range path {
		object, isObject := at.Value.(*hujson.Object)
		if literal, _ := at.Value.(hujson.Literal); literal.Kind() == 'n' { // A failed assertion gives a kind other than null.
			return replace(text, at.StartOffset, at.EndOffset, l.format(rawjson.NewObject().WithPath(value, path[depth:]...), depth)), nil
		}
		if !isObject {
			return nil, fmt.Errorf("%q is not an object", strings.Join(path[:depth], "."))
		}
		i := indexOf(object, name)
		if i < 0 {
			member := string(rawjson.Quote(name)) + ": " + l.format(rawjson.Value(nil).WithPath(value, path[depth+1:]...), depth+1)
			return l.add(text, at, object, member, depth), nil
		}
		at = &object.Members[i].Value
	}
	return replace(text, at.StartOffset, at.EndOffset, l.format(value, len(path))), nil
}

// add appends a member to an object, after any comment that follows the current last member.
func (l layout) add(text []byte, at *hujson.Value, object *hujson.Object, member string, depth int) []byte {
	closing := at.EndOffset - 1
	end := len(bytes.TrimRight(text[:closing], " \t\r\n"))
	member = l.lineAt(depth+1) + member
	if len(object.Members) == 0 {
		if !bytes.Contains(text[end:closing], []byte("\n")) {
			member += l.lineAt(depth)
		}
		return replace(text, end, end, member)
	}
	last := object.Members[len(object.Members)-1].Value
	if last.AfterExtra != nil { // The file has trailing commas.
		return replace(text, end, end, member+",")
	}
	return replace(replace(text, end, end, member), last.EndOffset, last.EndOffset, ",")
}

// RemoveJSON removes the member at path, along with the comma and white space that SetJSON would have added for it.
func RemoveJSON(text []byte, path ...string) ([]byte, error) {
	at, object, i, err := findMember(text, path)
	if err != nil {
		return nil, err
	}
	return remove(text, at, object, i), nil
}

// SourceJSON returns the value at path as it is written, with its comments, or "" if there is none.
func SourceJSON(text []byte, path ...string) string {
	_, object, i, err := findMember(text, path)
	if err != nil {
		return ""
	}
	return string(text[object.Members[i].Value.StartOffset:object.Members[i].Value.EndOffset])
}

// RestoreJSON sets the member at path to a text from SourceJSON.
func RestoreJSON(text []byte, source string, path ...string) ([]byte, error) {
	text, err := SetJSON(text, rawjson.Value("0"), path...)
	if err != nil {
		return nil, err
	}
	_, object, i, err := findMember(text, path)
	if err != nil {
		return nil, err
	}
	return replace(text, object.Members[i].Value.StartOffset, object.Members[i].Value.EndOffset, source), nil
}

// findMember returns the object that has the member at path, and the member's index in it.
func findMember(text []byte, path []string) (at *hujson.Value, object *hujson.Object, i int, err error) {
	at, err = parse(text)
	for depth := 0; err == nil; depth++ {
		object, _ = at.Value.(*hujson.Object) // Any other kind of value has no members.
		switch i = indexOf(object, path[depth]); {
		case i < 0:
			err = errors.New("there is no such member")
		case depth == len(path)-1:
			return at, object, i, nil
		default:
			at = &object.Members[i].Value
		}
	}
	return nil, nil, 0, err
}

func remove(text []byte, at *hujson.Value, object *hujson.Object, i int) []byte {
	member := object.Members[i]
	start, end := len(bytes.TrimRight(text[:member.Name.StartOffset], " \t\r\n")), member.Value.EndOffset
	hasComma := i < len(object.Members)-1 || member.Value.AfterExtra != nil
	if hasComma {
		end += len(member.Value.AfterExtra) + len(",")
	}
	if start == at.StartOffset+1 && len(bytes.TrimSpace(text[end:at.EndOffset-1])) == 0 {
		end = at.EndOffset - 1
	}
	if text = replace(text, start, end, ""); hasComma || i == 0 {
		return text
	}
	before := object.Members[i-1].Value
	comma := before.EndOffset + len(before.AfterExtra)
	return replace(text, comma, comma+1, "")
}

func parse(text []byte) (*hujson.Value, error) {
	root, err := hujson.Parse(append(bytes.Clone(text), '\n')) // A comment on the last line needs a newline after it.
	return &root, err
}

// indexOf returns the index of the named member, or -1. If the name appears more than once, the last one wins.
func indexOf(object *hujson.Object, name string) (found int) {
	found = -1
	for i := 0; object != nil && i < len(object.Members); i++ {
		if rawjson.Value(object.Members[i].Name.Value.(hujson.Literal)).Is(name) {
			found = i
		}
	}
	return found
}

func replace(text []byte, start, end int, with string) []byte {
	return slices.Concat(text[:start], []byte(with), text[end:])
}
