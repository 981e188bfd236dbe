package contract

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A Class says how much a change matters.
type Class string

// A change is Breaking if a call that worked may fail after it, or a result may lack something that the schema promised.
// It is a Notice if it changes what a model reads or may do, or if it cannot be proved Safe.
const (
	Breaking Class = "breaking"
	Notice   Class = "notice"
	Safe     Class = "safe"
)

func (c Class) rank() int { return slices.Index([]Class{Safe, Notice, Breaking}, c) }

// AtLeast reports whether c is at least as severe as other.
func (c Class) AtLeast(other Class) bool { return c.rank() >= other.rank() }

// A Change is one difference between two snapshots.
type Change struct {
	Class  Class  `json:"class"`
	Item   string `json:"item"`
	Change string `json:"change"`
}

// Diff returns the changes between two snapshots, most severe first.
func Diff(before, after *Snapshot) []Change {
	changes := diffCapabilities("", before.capabilities, after.capabilities)
	if !bytes.Equal(before.instructions, after.instructions) {
		changes = append(changes, Change{Notice, "", describeChange("instructions", before.instructions, after.instructions)})
	}
	changes = about("server", changes)
	for _, list := range mcp.Lists() {
		was, is := byKey(list.Key, before.lists[list.Name]), byKey(list.Key, after.lists[list.Name])
		for _, key := range keysOfBoth(was, is) {
			changes = append(changes, diffNamesakes(list, key, was[key], is[key])...)
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(b.Class.rank(), a.Class.rank()) })
	return changes
}

func about(item string, changes []Change) []Change {
	for i := range changes {
		changes[i].Item = item
	}
	return changes
}

func byKey(key string, items []rawjson.Value) map[string][]rawjson.Value {
	found := map[string][]rawjson.Value{}
	for _, item := range items {
		name := item.Get(key).Text()
		found[name] = append(found[name], item)
	}
	return found
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

func membersOf(object rawjson.Value) map[string]rawjson.Value {
	members := map[string]rawjson.Value{}
	for name, value := range object.Members() {
		members[name.Text()] = value
	}
	return members
}

func diffCapabilities(prefix string, before, after rawjson.Value) (changes []Change) {
	was, is := membersOf(before), membersOf(after)
	isOn := func(v rawjson.Value) bool { return v.Present() && string(v) != "false" }
	for _, name := range keysOfBoth(was, is) {
		switch what := "capability " + prefix + name; {
		case bytes.Equal(was[name], is[name]), !isOn(was[name]) && !isOn(is[name]):
		case !isOn(is[name]):
			changes = append(changes, Change{Breaking, "", what + " was removed"})
		case !isOn(was[name]):
			changes = append(changes, Change{Safe, "", what + " was added"})
		case was[name].Kind() == rawjson.Object && is[name].Kind() == rawjson.Object:
			changes = append(changes, diffCapabilities(prefix+name+".", was[name], is[name])...)
		default:
			changes = append(changes, Change{Notice, "", describeChange(what, was[name], is[name])})
		}
	}
	return changes
}

// diffNamesakes compares the old and new items that have the same key. A correct server lists at most one item per key.
func diffNamesakes(list mcp.List, key string, was, is []rawjson.Value) (changes []Change) {
	switch {
	case slices.EqualFunc(was, is, rawjson.Equal):
	case is == nil:
		changes = []Change{{Breaking, "", "was removed"}}
	case len(was) > 1 || len(is) > 1:
		changes = []Change{{Notice, "", "has changed, and is listed more than once"}}
	case was == nil:
		changes = []Change{{Safe, "", "was added"}}
	default:
		changes = diffItems(was[0], is[0])
	}
	return about(list.Singular()+" "+key, changes)
}

func diffItems(before, after rawjson.Value) (changes []Change) {
	was, is := membersOf(before), membersOf(after)
	for _, name := range keysOfBoth(was, is) {
		switch {
		case rawjson.Equal(was[name], is[name]):
		case name == "inputSchema":
			changes = append(changes, diffSchemas(input, was[name], is[name])...)
		case name == "outputSchema" && !is[name].Present():
			changes = append(changes, Change{Breaking, "", "outputSchema was removed"})
		case name == "outputSchema" && !was[name].Present():
			changes = append(changes, Change{Safe, "", "outputSchema was added"})
		case name == "outputSchema":
			changes = append(changes, diffSchemas(output, was[name], is[name])...)
		case name == "arguments":
			changes = append(changes, diffPromptArguments(was[name], is[name])...)
		case name == "execution" && losesAWayToRun(mcp.TaskSupport(before), mcp.TaskSupport(after)):
			changes = append(changes, Change{Breaking, "", describeChange(name, was[name], is[name])})
		default:
			changes = append(changes, Change{Notice, "", describeChange(name, was[name], is[name])})
		}
	}
	return changes
}

func losesAWayToRun(was, is string) bool {
	return was != mcp.TaskRequired && is == mcp.TaskRequired || mcp.AllowsTask(was) && !mcp.AllowsTask(is)
}

// diffPromptArguments compares a prompt's arguments by converting each list to an object schema with one property per argument.
func diffPromptArguments(before, after rawjson.Value) []Change {
	schemaOf := func(arguments rawjson.Value) rawjson.Value {
		properties, required := rawjson.NewObject(), []rawjson.Value{}
		for argument := range arguments.Elements() {
			if properties = properties.With(argument.Get("name").Text(), argument.Without("name", "required")); argument.Get("required").True() {
				required = append(required, argument.Get("name").Or(rawjson.Quote("")))
			}
		}
		return rawjson.NewObject().With("properties", properties).With("required", rawjson.ArrayOf(required...)).With("additionalProperties", rawjson.Bool(false))
	}
	return diffSchemas(input, schemaOf(before), schemaOf(after))
}

// describeChange describes how a value changed. Long values are cut to an excerpt that starts shortly before the first difference.
func describeChange(what string, was, is rawjson.Value) string {
	const lead, most = 20, 160
	a, b := []rune(string(was)), []rune(string(is))
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := 0
	if max(len(a), len(b)) > most {
		from = max(same-lead, 0)
	}
	excerpt := func(text []rune) string {
		end := min(from+most, len(text))
		return strings.Repeat("...", min(from, 1)) + string(text[from:end]) + strings.Repeat("...", min(len(text)-end, 1))
	}
	switch {
	case was == nil:
		return fmt.Sprintf("%s %s was added", what, excerpt(b))
	case is == nil:
		return fmt.Sprintf("%s %s was removed", what, excerpt(a))
	default:
		return fmt.Sprintf("%s was %s, and is now %s", what, excerpt(a), excerpt(b))
	}
}
