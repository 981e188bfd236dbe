package schema

import (
	"fmt"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

const shapes = `{"properties":{"shape":{"oneOf":[
	{"properties":{"kind":{"const":"circle"},"radius":{"type":"number"}},"required":["radius"]},
	{"properties":{"kind":{"const":"square"},"side":{"type":"number"}},"required":["side"]}]}}}`

func TestCheck(t *testing.T) {
	for _, c := range []struct{ schema, value, want string }{
		{`{"properties":{"n":{"type":"integer"}}}`, `{"n":9007199254740993}`, ""},
		{`{"properties":{"n":{"type":"integer"}}}`, `{"n":1.5}`, `argument "n" must be integer, not 1.5`},
		{`{"properties":{"n":{"type":["string","null"]}}}`, `{"n":null}`, ""},
		{`{"properties":{"c":{"enum":["red","green"]}}}`, `{"c":"gren"}`, `argument "c" cannot be "gren"; did you mean "green"?`},
		{`{"properties":{"name":{"type":"string"}},"required":["name"]}`, `{}`, `missing required argument "name"; add name=<string>`},
		{`{"properties":{"name":{}},"required":["name"]}`, `{"namex":1}`, `missing required argument "name"; is "namex" a typo for it?`},
		{`{"properties":{"name":{}}}`, `{"namex":1}`, `warning: the schema has no argument "namex"; did you mean "name"?`},
		{`{"properties":{"name":{}},"additionalProperties":false}`, `{"namex":1}`, `unknown argument "namex"; did you mean "name"?`},
		{`{"patternProperties":{"^x-":{"type":"string"}}}`, `{"x-a":1}`, `argument "x-a" must be string, not 1`},
		{`{"properties":{"l":{"items":{"$ref":"#/$defs/a~1b"}}},"$defs":{"a/b":{"type":"boolean"}}}`, `{"l":[true,0]}`, `argument "l[1]" must be boolean, not 0`},
		{shapes, `{"shape":{"kind":"square","side":1}}`, ""},
		{shapes, `{"shape":{"kind":"square"}}`, `missing required argument "shape.side"; add shape.side=<number>`},

		// What servers take, though the letter of their schemas does not.
		{`{"properties":{"a":{"enum":["x"],"default":"x"},"b":{"readOnly":true}},"required":["a","b"]}`, `{}`, ""},
		{`{"properties":{"a":{"$ref":"#/$defs/a"}},"required":["a"],"$defs":{"a":{"default":0}}}`, `{}`, ""},
		{`{"properties":{"a":{"type":"string","enum":["x"],"nullable":true}}}`, `{"a":null}`, ""},
		{`{"properties":{"a":{"allOf":[{"type":"object"}],"nullable":true}}}`, `{"a":null}`, ""},
		{`{"properties":{"a":{"type":"string","nullable":true}}}`, `{"a":1}`, `argument "a" must be string|null, not 1`},
		{`{"properties":{"a":{"type":"string","default":null}}}`, `{"a":null}`, ""},
		{`{"properties":{"a":{"type":"string","anyOf":[{"type":"string"},{"type":"null"}]}}}`, `{"a":null}`, ""},
		{`{"properties":{"a":{"type":"object","anyOf":[{"type":"string"},{"type":"integer"}]}}}`, `{"a":1}`, ""},
		{`{"properties":{"a":{"type":"integer","anyOf":[{"type":"string"},{"type":"number"}]}}}`, `{"a":"x"}`, ""},
		{`{"properties":{"a":{"type":"integer","anyOf":[{"type":"string"},{"type":"number"}]}}}`, `{"a":true}`, `argument "a" must be integer, not true`},
		{`{"properties":{"a":{"type":"object","$ref":"#/$defs/a"}},"$defs":{"a":{"type":"string"}}}`, `{"a":"x"}`, ""},
		{`{"properties":{"a":{"enum":["x"],"default":"y"}}}`, `{"a":"y"}`, ""},
		{`{"properties":{"a":{"allOf":[{"type":"string"},{"nullable":true}]}}}`, `{"a":null}`, ""},
		{`{"properties":{"a":{"type":"array","enum":["x"]}}}`, `{"a":["x"]}`, ""},
		{`{"properties":{"a":{"enum":[1,2]}}}`, `{"a":"1"}`, `argument "a" cannot be "1", which has the wrong type; write a=1`},
		{`{"properties":{"a":{"type":"object","properties":{}}}}`, `{"a":{"any":1}}`, ""},

		// What cannot be followed allows anything.
		{`{"properties":{"a":{"$ref":"https://example.com/schema"}}}`, `{"a":1}`, ""},
		{`{"$ref":"#"}`, `{"a":1}`, ""},
		{`{"patternProperties":{"(?=x)":{"type":"string"}},"additionalProperties":false}`, `{"x":1}`, ""},
	} {
		warnings, err := New(rawjson.Value(c.schema)).Check(rawjson.Value(c.value))
		got := ""
		if err != nil {
			got = err.Error()
		} else if len(warnings) > 0 {
			got = "warning: " + strings.Join(warnings, "\n")
		}
		if got != c.want {
			t.Errorf("%s against %s\n got %s\nwant %s", c.value, c.schema, got, c.want)
		}
	}
}

func TestFieldsAreDescribedInTheSchemasOrder(t *testing.T) {
	s := New(rawjson.Value(`{"allOf":[{"required":["z"]}],"properties":{
		"z":{"type":"array","items":{"type":"string","enum":["a","b"]},"description":"Tags"},
		"a":{"anyOf":[{"type":"integer"},{"type":"null"}],"default":1.10},
		"m":{}}}`))
	var got []string
	for _, field := range s.Fields() {
		got = append(got, fmt.Sprintf("%s %s %s", field.Name, field.TypeName(), field.Notes()))
	}
	if got, want := strings.Join(got, "|"), "z string[] Tags (required; one of a, b)|a integer|null  (default 1.10)|m any "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDefaultsFillOnlyWhatIsAbsent(t *testing.T) {
	s := New(rawjson.Value(`{"properties":{"a":{"default":1},"b":{"default":2},
		"given":{"properties":{"c":{"default":3}}},"absent":{"properties":{"d":{"default":4}}}}}`))
	if got, want := string(s.WithDefaults(rawjson.Value(`{"b":null,"given":{}}`))), `{"b":null,"given":{"c":3},"a":1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnOutlineHasEachDeclarationOnce(t *testing.T) {
	s := New(rawjson.Value(`{"properties":{"self":{"$ref":"#"},"from":{"$ref":"#/$defs/p"},"to":{"$ref":"#/$defs/p"}},
		"$defs":{"p":{"properties":{"x":{},"next":{"$ref":"#/$defs/p"}}}}}`))
	var got []string
	for _, line := range s.Outline() {
		got = append(got, line.Name+"~"+line.Like)
	}
	if got, want := strings.Join(got, "|"), "self~the top level|from~|from.x~|from.next~from|to~from"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Allocations stand for work here, since they do not depend on the machine.
func TestTheCostOfARowDoesNotGrowWithTheSchema(t *testing.T) {
	costOfRows := func(definitions int) float64 {
		padding := ""
		for i := range definitions {
			padding += fmt.Sprintf(`"d%d":{"enum":[1,2]},`, i)
		}
		s := New(rawjson.Value(`{"items":{"properties":{"a":{"$ref":"#/$defs/a"}}},"$defs":{` + padding + `"a":{"type":"string"}}}`))
		rows := rawjson.Value("[" + strings.Repeat(`{"a":"x"},`, 100) + `{"a":1}]`)
		return testing.AllocsPerRun(1, func() {
			if _, err := s.Check(rows); err == nil {
				t.Error("the last row was let through")
			}
		})
	}
	if small, large := costOfRows(1), costOfRows(1000); large > 1.1*small {
		t.Errorf("%v allocations, and %v with a larger schema", small, large)
	}
}
