package schema

import (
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
	var fields []Field
	for _, name := range s.Names() {
		optional := slices.ContainsFunc(s.branches, func(b branch) bool { return !slices.Contains(b.required(), name) })
		fields = append(fields, Field{Schema: s.Property(name), Name: name, Required: !optional})
	}
	return fields
}

// Names returns the names of the declared properties.
func (s Schema) Names() []string {
	var names []string
	for _, b := range s.branches {
		for _, properties := range b.all("properties") {
			names = appendNew(names, properties.Names()...)
		}
	}
	return names
}

func (b branch) required() []string {
	var names []string
	for _, list := range b.all("required") {
		names = append(names, list.Strings()...)
	}
	return names
}

// Keyword returns the first value given for an annotation such as "description" or "default".
func (s Schema) Keyword(name string) rawjson.Value {
	for _, b := range s.branches {
		if values := b.all(name); values != nil {
			return values[0]
		}
	}
	return nil
}

// Choices returns the listed values, as they would be typed. For an array they are its elements'.
func (s Schema) Choices() []string {
	if s.SaysArray() {
		return appendNew(s.ownChoices(), s.Items().ownChoices()...)
	}
	return s.ownChoices()
}

func (s Schema) ownChoices() []string {
	var choices []string
	for _, b := range s.branches {
		for _, part := range b {
			for _, value := range enumOf(part) {
				choices = append(choices, value.Display())
			}
		}
	}
	return appendNew(nil, choices...)
}

func (s Schema) types() []string {
	var types []string
	for _, b := range s.branches {
		for _, part := range b {
			types = appendNew(types, typesOf(part)...)
		}
	}
	return types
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

// Signature lists the properties and their types in brackets. An optional one has a question mark.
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

func appendNew(list []string, items ...string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(append(list, items...), func(item string) bool {
		defer func() { seen[item] = true }()
		return seen[item]
	})
}

// WithDefaults fills in the defaults of absent properties, also in nested objects that are present.
func (s Schema) WithDefaults(object rawjson.Value) rawjson.Value {
	return s.withDefaults(object, 0)
}

func (s Schema) withDefaults(object rawjson.Value, depth int) rawjson.Value {
	for _, field := range s.Fields() {
		switch value := object.Get(field.Name); {
		case value == nil:
			object = object.With(field.Name, field.Keyword("default"))
		case value.Kind() == rawjson.Object && depth < maxCheckDepth:
			object = object.With(field.Name, field.withDefaults(value, depth+1))
		}
	}
	return object
}

// Notes returns the description of a field, followed by what else a person should know of it.
func (f Field) Notes() string {
	var notes []string
	if f.Required {
		notes = append(notes, "required")
	}
	if choices := f.Choices(); choices != nil {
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
