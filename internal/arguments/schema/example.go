package schema

import (
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// These limit the size of an example when a schema is recursive or requires very large values.
const (
	maxExampleDepth    = 12
	maxExampleSteps    = 2000
	maxExampleElements = 8
)

// Example returns a small value that the schema accepts. An object gets its required properties, or its first property if none is required.
func (s Schema) Example() rawjson.Value { return new(exampler).of(s, 0) }

// PropertyExample is like Example, but for the schema of one property. It prefers the schema's own default or example.
func (s Schema) PropertyExample() rawjson.Value { return new(exampler).of(s, 1) }

type exampler struct{ steps int }

// IsValid reports whether a value passes the same checks as in Check. The value may be a single argument of any type.
func (s Schema) IsValid(value rawjson.Value) bool {
	return value != nil && new(checker).check(s, value, &place{}) == nil
}

func (e *exampler) of(s Schema, depth int) (example rawjson.Value) {
	if e.steps++; e.steps > maxExampleSteps || depth > maxExampleDepth {
		return rawjson.NewObject()
	}
	for _, given := range append([]rawjson.Value{s.Keyword("default"), s.Keyword("example")}, slices.Collect(s.Keyword("examples").Elements())...) {
		if depth > 0 && given.Present() && !isEmpty(given) && s.IsValid(given) {
			return given.Compact()
		}
	}
	for _, b := range s.branches {
		if example = e.ofBranch(b, depth); example.Present() && s.IsValid(example) {
			break
		}
	}
	return example.Or(rawjson.Value("null"))
}

func isEmpty(v rawjson.Value) bool {
	return slices.Contains([]string{`""`, "[]", "{}"}, string(v.Compact()))
}

func (e *exampler) ofBranch(b branch, depth int) rawjson.Value {
	s := Schema{[]branch{b}}
	for _, p := range b {
		if i := slices.IndexFunc(p.enum(), func(v rawjson.Value) bool { return v.Present() && b.matches(v) }); i >= 0 {
			return p.enum()[i].Compact()
		}
	}
	switch isUntyped := b.types() == nil; {
	case b.allows(rawjson.Object) && (depth == 0 || b.hasProperties() || b.needs() != nil):
		return e.ofObject(s, b, depth)
	case b.allows(rawjson.Array) && (!isUntyped || b.all("items") != nil) && !slices.Contains(b.types(), "string"):
		elements := make([]rawjson.Value, int(min(max(s.Keyword("minItems").Float(), 1), maxExampleElements)))
		for i := range elements {
			elements[i] = e.of(s.Element(i), depth+1)
		}
		return rawjson.ArrayOf(elements...)
	default:
		return scalarOf(s)
	}
}

func (e *exampler) ofObject(s Schema, b branch, depth int) rawjson.Value {
	const deepestOptional = 2
	names, object := b.needs(), rawjson.NewObject()
	if all := s.Names(); names == nil && all != nil && depth <= deepestOptional {
		names = all[:1]
	}
	for _, name := range names {
		object = object.With(name, e.of(s.Property(name), depth+1))
	}
	if !s.IsValid(object) && b.needs() == nil {
		return rawjson.NewObject()
	}
	return object
}

func scalarOf(s Schema) rawjson.Value {
	switch {
	case s.Allows(rawjson.String):
		return rawjson.Quote(textOf(s.Keyword("format").Text()))
	case s.Allows(rawjson.Number):
		return numberOf(s)
	case s.Allows(rawjson.Boolean):
		return rawjson.Bool(true)
	case s.Allows(rawjson.Object):
		return rawjson.NewObject()
	default:
		return nil
	}
}

func numberOf(s Schema) rawjson.Value {
	if above := s.Keyword("exclusiveMinimum"); above.Float() >= 1 && above.Float() < 1e15 {
		return rawjson.Int(int64(above.Float()) + 1)
	}
	// Schema generators often give the limits of a numeric type as bounds.
	// Those make poor examples, so a bound is used only if it rules out 1.
	if least := s.Keyword("minimum"); least.Float() > 1 && s.MatchesType(least) {
		return least
	}
	if most := s.Keyword("maximum"); most.Kind() == rawjson.Number && most.Float() < 1 && s.MatchesType(most) {
		return most
	}
	return rawjson.Int(1)
}

func textOf(format string) string {
	switch {
	case strings.HasPrefix(format, "ur"):
		return "https://example.com"
	case format == "email":
		return "name@example.com"
	case format == "date":
		return "2026-01-31"
	case format == "date-time":
		return "2026-01-31T12:00:00Z"
	case format == "uuid":
		return "00000000-0000-4000-8000-000000000000"
	default:
		return "text"
	}
}
