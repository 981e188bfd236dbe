package args

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/arguments/schema"
)

const maxKeyDepth = 64

// A Key is the place in the arguments that a word's key stands for.
type Key struct {
	Text string
	// Schema is that of the value there.
	Schema schema.Schema
	// IsKnown is set if the schema declares each name on the way, or else takes any there.
	IsKnown bool

	steps []step
}

// A step goes into a member, or into an element if index is not negative.
type step struct {
	name  string
	index int
}

// Top returns the name of the argument that the key is, or is within.
func (k Key) Top() string { return k.steps[0].name }

// Overlaps reports whether two keys are the same, or one is within the other.
func (k Key) Overlaps(other Key) bool {
	n := min(len(k.steps), len(other.steps))
	return slices.Equal(k.steps[:n], other.steps[:n])
}

// Locate splits a key at its dots, except within names that the schema declares. It
// takes [N] for an index only where the schema has an array, and no property of that very name.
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

// enter goes into a property, or its elements. If it is not declared, it does so only if told to anyway.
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

// splitIndexes reads a[0][1] as a, 0 and 1.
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
