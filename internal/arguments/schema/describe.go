package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// Field is a property that a schema declares.
type Field struct {
	Schema
	Name     string
	Required bool
}

// Fields returns the declared properties, in the schema's order.
func (s Schema) Fields() []Field {
	objects, needing := 0, map[string]int{}
	for _, b := range s.branches {
		if b.allows(rawjson.Object) {
			objects++
			for _, name := range appendNew(nil, b.needs()...) {
				needing[name]++
			}
		}
	}
	var fields []Field
	for _, name := range s.Names() {
		fields = append(fields, Field{Schema: s.Property(name), Name: name, Required: objects > 0 && needing[name] == objects})
	}
	return fields
}

// Names returns the names of the declared properties.
func (s Schema) Names() []string {
	var names []string
	for _, properties := range s.declarations() {
		names = append(names, properties.Names()...)
	}
	return appendNew(nil, names...)
}

// declarations returns the "properties" nodes of all branches, without duplicates.
func (s Schema) declarations() (nodes []*node) {
	for _, b := range s.branches {
		nodes = append(nodes, b.all("properties")...)
	}
	return appendNew(nil, nodes...)
}

// Keyword returns the first value given for an annotation such as "description" or "default".
func (s Schema) Keyword(name string) rawjson.Value {
	for _, b := range s.branches {
		if nodes := b.all(name); nodes != nil {
			return nodes[0].Raw
		}
	}
	return nil
}

// Choices returns the enum values, as a user would type them. For an array, it includes the enum values of the elements.
func (s Schema) Choices() []string {
	if s.SaysArray() {
		return appendNew(s.ownChoices(), s.Items().ownChoices()...)
	}
	return s.ownChoices()
}

func (s Schema) ownChoices() []string {
	var choices []string
	for _, b := range s.branches {
		for _, p := range b {
			for _, value := range p.enum() {
				if b.matches(value) {
					choices = append(choices, value.Display())
				}
			}
		}
	}
	return appendNew(nil, choices...)
}

func (s Schema) types() []string {
	var types []string
	for _, b := range s.branches {
		types = append(types, b.types()...)
	}
	return appendNew(nil, types...)
}

// TypeName describes the type in a word or two: "integer", "string[]", "any".
func (s Schema) TypeName() string {
	types := s.types()
	if i := slices.Index(types, "array"); i >= 0 {
		if elements := s.Items().types(); len(elements) == 1 {
			types[i] = elements[0] + "[]"
		}
	}
	if types == nil {
		return "any"
	}
	return strings.Join(types, "|")
}

// maxChoices is the most enum values that a description shows.
const maxChoices = 40

func (s Schema) someChoices() []string {
	choices := s.Choices()
	if len(choices) > maxChoices {
		return append(choices[:maxChoices], fmt.Sprintf("%d more", len(choices)-maxChoices))
	}
	return choices
}

// Summary returns the enum values if there are any, and otherwise the type name.
func (s Schema) Summary() string { return cmp.Or(strings.Join(s.someChoices(), "|"), s.TypeName()) }

// RequiredFirst returns the required fields and then the optional ones, each in the schema's order.
func (s Schema) RequiredFirst() []Field {
	fields := s.Fields()
	optional := slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Required })
	return append(slices.DeleteFunc(fields, func(f Field) bool { return !f.Required }), optional...)
}

// Signature lists the properties and their types, as in "(path: string, limit?: integer)". A question mark means optional.
func (s Schema) Signature() string {
	var fields []string
	for _, field := range s.Fields() {
		mark := "?"
		if field.Required {
			mark = ""
		}
		fields = append(fields, field.Name+mark+": "+field.TypeName())
	}
	return "(" + strings.Join(fields, ", ") + ")"
}

func appendNew[T comparable](list []T, items ...T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(append(list, items...), func(item T) bool {
		defer func() { seen[item] = true }()
		return seen[item]
	})
}

// WithDefaults fills in the defaults of absent properties, also in nested objects that are present.
func (s Schema) WithDefaults(object rawjson.Value) rawjson.Value {
	return s.withDefaults(object, 0)
}

func (s Schema) withDefaults(object rawjson.Value, depth int) rawjson.Value {
	given := map[string]bool{}
	object = object.MapMembers(func(key, value rawjson.Value) rawjson.Value {
		name := key.Text()
		if given[name] = true; value.Kind() == rawjson.Object && depth < maxCheckDepth && s.Declares(name) {
			return s.Property(name).withDefaults(value, depth+1)
		}
		return value
	})
	for _, name := range s.Names() {
		if !given[name] {
			object = object.With(name, s.Property(name).Keyword("default"))
		}
	}
	return object
}

// Notes returns a field's description, followed by whether it is required, its enum values and its default.
func (f Field) Notes() string {
	var notes []string
	if f.Required {
		notes = append(notes, "required")
	}
	if choices := f.someChoices(); choices != nil {
		notes = append(notes, "one of "+strings.Join(choices, ", "))
	}
	if fallback := f.Keyword("default"); fallback != nil {
		notes = append(notes, "default "+string(fallback))
	}
	description := f.Keyword("description").Text()
	if notes != nil {
		description += " (" + strings.Join(notes, "; ") + ")"
	}
	return description
}
