package contract

import (
	"bytes"
	"slices"
	"strings"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ItemChanges returns how a tool or a prompt differs from its version in the snapshot. The result is empty only if they are equal.
// It ignores a tool's "execution" member, which no model reads and which exists in only one era.
func (s *Snapshot) ItemChanges(list mcp.List, item rawjson.Value) []Change {
	name, items := item.Get(list.Key).Text(), s.lists[list.Name]
	if err := checkNesting("it", item); err != nil {
		return []Change{{Notice, name, err.Error()}}
	}
	item = sortedItem(item.Without("execution"))
	first, _ := slices.BinarySearchFunc(items, name, func(item rawjson.Value, name string) int { return strings.Compare(item.Get(list.Key).Text(), name) })
	changes := []Change{{Safe, name, "was added"}}
	for _, pinned := range items[first:] {
		if pinned.Get(list.Key).Text() != name {
			break
		}
		if pinned = pinned.Without("execution"); rawjson.Equal(pinned, item) {
			return nil
		}
		if changes = diffItems(pinned, item); len(changes) == 0 {
			changes = []Change{{Notice, name, "is written differently"}}
		}
	}
	return changes
}

// Instructions returns the snapshot's instructions, and a description of how the given ones differ from them, or "" if they are the same.
func (s *Snapshot) Instructions(given rawjson.Value) (pinned rawjson.Value, change string) {
	if given = given.Or(nil); given.Kind() == rawjson.String {
		given = given.Sorted()
	}
	if !bytes.Equal(given, s.instructions) {
		change = describeChange("instructions", s.instructions, given)
	}
	return s.instructions, change
}
