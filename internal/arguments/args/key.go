package args

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

const maxKeyDepth = 64

// A Key is a word's key, such as a.b[0], resolved to a path into the arguments object.
type Key struct {
	Text string
	// Schema is the schema of the value at that path.
	Schema schema.Schema
	// IsKnown is set if every name on the path is declared by the schema, or is in an object that takes any key.
	IsKnown bool

	steps []step
}

// A step is one segment of a path: an array element if index is not negative, and otherwise an object member.
type step struct {
	name  string
	index int
}

// Top returns the name of the top-level argument, which is the first segment of the path.
func (k Key) Top() string { return k.steps[0].name }

// IsIn reports whether the arguments have a value at the key.
func (k Key) IsIn(arguments rawjson.Value) bool {
	for _, s := range k.steps {
		if s.index < 0 {
			arguments = arguments.Get(s.name)
		} else if elements := slices.Collect(arguments.Elements()); s.index < len(elements) {
			arguments = elements[s.index]
		} else {
			return false
		}
	}
	return arguments != nil
}

// Overlaps reports whether two keys are equal, or one is a prefix of the other.
func (k Key) Overlaps(other Key) bool {
	n := min(len(k.steps), len(other.steps))
	return slices.Equal(k.steps[:n], other.steps[:n])
}

// Locate resolves a key against a schema. It splits the key at dots, except for dots inside a property name that the schema declares.
// A suffix [N] is an index only if the schema has an array there and declares no property with that literal name.
func Locate(text string, s schema.Schema) (Key, error) {
	key, parts := Key{Text: text, Schema: s, IsKnown: true}, strings.Split(text, ".")
	if slices.Contains(parts, "") || len(parts) > maxKeyDepth && s.Declares(text) {
		parts = []string{text}
	}
	for len(parts) > 0 && len(parts)+len(key.steps) <= maxKeyDepth {
		n := len(parts)
		for n > 1 && !key.enter(strings.Join(parts[:n], "."), false) {
			n--
		}
		if n == 1 {
			key.enter(parts[0], true)
		}
		parts = parts[n:]
	}
	if len(parts)+len(key.steps) > maxKeyDepth {
		return key, fmt.Errorf("argument %.40q is nested more than %d levels deep", text, maxKeyDepth)
	}
	return key, nil
}

// enter extends the path by a property, with any array indexes that follow its name, and reports whether it did.
// It enters an undeclared property only if anyway is set.
func (k *Key) enter(part string, anyway bool) bool {
	if !k.Schema.Declares(part) && k.enterElements(part) {
		return true
	}
	if !anyway && !k.Schema.Declares(part) {
		return false
	}
	k.IsKnown = k.IsKnown && (k.Schema.Declares(part) || k.Schema.TakesAnyKey())
	k.steps, k.Schema = append(k.steps, step{part, -1}), k.Schema.Property(part)
	return true
}

func (k *Key) enterElements(part string) bool {
	name, indexes := splitIndexes(part)
	if indexes == nil || len(indexes) > maxKeyDepth {
		return false
	}
	steps, s := []step{{name, -1}}, k.Schema.Property(name)
	for _, i := range indexes {
		if !s.SaysArray() {
			return false
		}
		steps, s = append(steps, step{"", i}), s.Element(i)
	}
	k.steps, k.Schema = append(k.steps, steps...), s
	return true
}

// splitIndexes splits "a[0][1]" into the name "a" and the indexes 0 and 1.
func splitIndexes(part string) (name string, indexes []int) {
	for {
		open := strings.LastIndexByte(part, '[')
		if open < 1 || !strings.HasSuffix(part, "]") {
			break
		}
		i, err := strconv.ParseUint(part[open+1:len(part)-1], 10, 31)
		if err != nil {
			break
		}
		part, indexes = part[:open], append(indexes, int(i))
	}
	slices.Reverse(indexes)
	return part, indexes
}
