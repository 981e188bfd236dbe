package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"

	"mcpq/internal/wire/rawjson"
)

// This file defines the syntax of a rule. Config entries, flags and callers files all use it.

// A Field describes one of a Rule's lists, with its JSON key and its command-line flag.
type Field struct {
	Key, Flag, Usage string
	List             *[]string
}

// The JSON key and the flag of Rule.ReadOnly, the only configurable field that is not a list.
const (
	ReadOnlyKey  = "readOnly"
	ReadOnlyFlag = "read-only"
)

// Fields returns the rule's lists.
func (r *Rule) Fields() []Field {
	return []Field{
		{"allowServers", "allow-server", "`MEMBER` offer only these members of a group", &r.AllowServers},
		{"allowTools", "allow-tool", "`GLOB` offer only the tools that match", &r.AllowTools},
		{"denyTools", "deny-tool", "`GLOB` hide and refuse the tools that match", &r.DenyTools},
		{"allowResources", "allow-resource", "`GLOB` offer only the resources and skills whose URI matches", &r.AllowResources},
		{"denyResources", "deny-resource", "`GLOB` hide and refuse the resources and skills whose URI matches", &r.DenyResources},
		{"allowPrompts", "allow-prompt", "`GLOB` offer only the prompts that match", &r.AllowPrompts},
		{"denyPrompts", "deny-prompt", "`GLOB` hide and refuse the prompts that match", &r.DenyPrompts},
		{"allowEvents", "allow-event", "`GLOB` offer only the events that match", &r.AllowEvents},
		{"denyEvents", "deny-event", "`GLOB` hide and refuse the events that match", &r.DenyEvents},
	}
}

// Check rejects a value that can never match, because a mistyped deny glob would silently deny nothing.
func (f Field) Check(value string) error {
	switch isURI := strings.HasSuffix(f.Key, "Resources"); {
	case value == "", strings.Contains(value, ",") && !isURI:
		return fmt.Errorf("%q: a glob or a member name cannot be empty or contain a comma; give each one as a separate value", value)
	case value != strings.TrimSpace(value):
		return fmt.Errorf("%q: a glob or a member name cannot begin or end with a space", value)
	default:
		return nil
	}
}

// A KeyError is an error in one key of the JSON object that holds a rule.
type KeyError struct {
	error
	// Key is a slice of the parsed text, so the caller can work out its line number.
	Key rawjson.Value
}

// Parse reads a rule from a JSON object. It rejects any mistake that could silently remove a limit: a value of the wrong type,
// null, a duplicate key or a misspelt key. The others argument lists the object's remaining valid keys, which Parse skips.
func Parse(object rawjson.Value, others ...string) (*Rule, error) {
	r, seen := new(Rule), map[string]bool{}
	for key, value := range object.Members() {
		name := key.Text()
		if slices.Contains(others, name) {
			continue
		}
		isOurs, err := r.set(name, value)
		if isOurs && seen[name] {
			err = fmt.Errorf("%s is there twice", key)
		}
		if seen[name] = true; err != nil {
			return nil, KeyError{err, key}
		}
	}
	return r, nil
}

// Keys returns the keys that a rule may have.
func Keys() []string {
	keys := []string{ReadOnlyKey}
	for _, f := range new(Rule).Fields() {
		keys = append(keys, f.Key)
	}
	return keys
}

func (r *Rule) set(key string, value rawjson.Value) (isOurs bool, err error) {
	fields := r.Fields()
	switch i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key }); {
	case i < 0 && key != ReadOnlyKey:
		return false, checkSpelling(key)
	case !value.Present():
		return true, fmt.Errorf("%q is null; give it a value, or leave it out", key)
	case i >= 0:
		return true, fields[i].set(value)
	case value.Kind() != rawjson.Boolean:
		return true, fmt.Errorf("%q must be true or false", key)
	default:
		r.ReadOnly = value.True()
		return true, nil
	}
}

// set stores a JSON array of strings in the field. A single string counts as a list of one.
func (f Field) set(value rawjson.Value) error {
	if value.Kind() == rawjson.String {
		value = rawjson.ArrayOf(value)
	}
	isOther := func(element rawjson.Value) bool { return element.Kind() != rawjson.String }
	if value.Kind() != rawjson.Array || slices.ContainsFunc(slices.Collect(value.Elements()), isOther) {
		return fmt.Errorf(`%q must be an array of strings, such as ["read_*"]`, f.Key)
	}
	*f.List = append([]string{}, value.Strings()...)
	for _, glob := range *f.List {
		if err := f.Check(glob); err != nil {
			return err
		}
	}
	return nil
}

// checkSpelling rejects a key that looks like a misspelt rule key. It accepts other unknown keys, which may belong to other programs.
func checkSpelling(key string) error {
	const longest, mostSlips = 40, 2
	if len(key) > longest {
		return nil
	}
	folded := strings.ToLower(key)
	for _, pair := range [...][2]string{{"_", ""}, {"-", ""}, {" ", ""}, {"denied", "deny"}, {"allowed", "allow"}} { // A Replacer is slow to build.
		folded = strings.ReplaceAll(folded, pair[0], pair[1])
	}
	meant, least := "", mostSlips+1
	for _, known := range Keys() {
		if max(len(folded)-len(known), len(known)-len(folded)) > mostSlips {
			continue
		}
		if slips := smetrics.WagnerFischer(folded, strings.ToLower(known), 1, 1, 1); slips < least {
			meant, least = known, slips
		}
	}
	switch {
	case meant != "":
	case folded == "allow", folded == "deny":
		meant = folded + "Tools"
	case folded == "pin", folded == "pins", folded == "pinned":
		meant = "pin"
	case strings.HasPrefix(folded, "deny"):
		return fmt.Errorf("unknown key %q; a rule has %s", key, strings.Join(Keys(), ", "))
	default:
		return nil
	}
	return fmt.Errorf("unknown key %q; did you mean %q?", key, meant)
}

// Words returns the command-line flags that express the rule. An empty allowlist has no flag, so it is shown as a deny flag with "*".
func (r *Rule) Words() (words []string) {
	for _, f := range r.Fields() {
		for _, value := range *f.List {
			words = append(words, "--"+f.Flag, value)
		}
		if kind, isAllowlist := strings.CutPrefix(f.Flag, "allow-"); isAllowlist && *f.List != nil && len(*f.List) == 0 {
			words = append(words, "--deny-"+strings.Replace(kind, "server", "tool", 1), "*")
		}
	}
	if r.ReadOnly {
		words = append(words, "--"+ReadOnlyFlag)
	}
	return words
}
