package ask

// This file prompts the user for a tool's arguments.

import (
	"fmt"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// maxAskedDepth limits prompting for nested fields, since a schema may be recursive. The user types deeper values as JSON.
const maxAskedDepth = 8

// Arguments prompts for each argument that was not given, and returns the complete arguments object.
func (d *Dialog) Arguments(input schema.Schema, given rawjson.Value) (rawjson.Value, error) {
	return d.askObject(input, given, "", 0)
}

// askObject prompts for each member that is missing, or that was given with an invalid value.
func (d *Dialog) askObject(s schema.Schema, object rawjson.Value, prefix string, depth int) (_ rawjson.Value, err error) {
	for _, field := range s.RequiredFirst() {
		name, value := field.Name, object.Get(field.Name)
		switch field.Name = prefix + name; {
		case value == nil:
			value, err = d.askValue(field, depth)
		case !field.IsValid(value):
			value, err = d.askAgain(field, value, depth)
		}
		if err != nil {
			return nil, err
		}
		object = object.Without(name).With(name, value)
	}
	return object.Or(rawjson.NewObject()), nil
}

func (d *Dialog) askAgain(field schema.Field, given rawjson.Value, depth int) (rawjson.Value, error) {
	if given.Kind() == rawjson.Object && field.Names() != nil {
		return d.askObject(field.Schema, given, field.Name+".", depth+1)
	}
	d.say(fmt.Sprintf("%s cannot be %s.", field.Name, given.OneLine()))
	return d.askValue(field, depth)
}

// askValue prompts for one field. It returns nil if the user skips the field.
func (d *Dialog) askValue(field schema.Field, depth int) (rawjson.Value, error) {
	if notes := strings.TrimSpace(field.Notes()); notes != "" {
		d.say(field.Name + ": " + notes)
	}
	switch isNested := depth < maxAskedDepth; {
	case isNested && field.SaysArray():
		return d.askArray(field, depth)
	case isNested && field.Names() != nil:
		return d.askFields(field, depth)
	default:
		return d.askLine(field)
	}
}

func (d *Dialog) askFields(field schema.Field, depth int) (rawjson.Value, error) {
	if !field.Required {
		if yes, err := d.Confirm("Fill in " + field.Name + "?"); !yes {
			return nil, err
		}
	}
	return d.askObject(field.Schema, nil, field.Name+".", depth+1)
}

// askArray prompts for elements until the user skips one.
func (d *Dialog) askArray(field schema.Field, depth int) (rawjson.Value, error) {
	var elements []rawjson.Value
	for {
		i := len(elements)
		next := schema.Field{Schema: field.Element(i), Name: fmt.Sprintf("%s[%d]", field.Name, i)}
		next.Required = i == 0 && field.Required && next.Names() != nil
		switch element, err := d.askValue(next, depth+1); {
		case err != nil, element == nil && i == 0 && !field.Required:
			return nil, err
		case element == nil:
			return rawjson.ArrayOf(elements...), nil
		default:
			elements = append(elements, element)
		}
	}
}

// askLine prompts until the answer is valid. The answer is converted like the value of a k=v word. Two quotes ("") give an empty string.
func (d *Dialog) askLine(field schema.Field) (rawjson.Value, error) {
	for {
		line, err := d.ask(fmt.Sprintf("%s <%s>:", field.Name, field.TypeName()), field.Choices())
		if err != nil || line == "" && !field.Required {
			return nil, err
		}
		value := typeAnswer(line, field.Schema)
		if literal, err := rawjson.Parse([]byte(line)); err == nil && (line == `""` || literal.Kind() == rawjson.Array && field.SaysArray()) {
			value = literal
		}
		if line != "" && field.IsValid(value) {
			return value, nil
		}
		d.say(fmt.Sprintf("That is not valid; %s needs <%s>.", field.Name, field.Summary()))
	}
}
