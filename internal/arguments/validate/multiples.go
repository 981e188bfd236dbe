package validate

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// JSON numbers are decimal, so 19.99 is a multiple of 0.01. The validator library divides floats, and wrongly rejects it.
// When a value contains such numbers, this file rewrites the schema to exempt exactly those numbers from multipleOf.

func stepsIn(document rawjson.Value) (steps []rawjson.Value) {
	for _, schema := range schemadoc.New[struct{}](document).Schemas() {
		if step := schema.Value("multipleOf"); step.Float() > 0 && step.Exact() != nil && !slices.ContainsFunc(steps, func(other rawjson.Value) bool { return bytes.Equal(other, step) }) {
			steps = append(steps, step)
		}
	}
	return steps
}

func (s *Schema) resolvedFor(value rawjson.Value) (*jsonschema.Resolved, error) {
	exempt := map[string]rawjson.Value{}
	for _, step := range s.steps {
		if numbers := misjudged(value, step); numbers != nil {
			exempt[string(step)] = oneOfSorted(numbers)
		}
	}
	if len(exempt) == 0 {
		return s.resolved, nil
	}
	return resolve(schemadoc.Rewrite(s.document, func(schema rawjson.Value) rawjson.Value {
		step := schema.Get("multipleOf")
		if exempt[string(step)] == nil {
			return schema
		}
		unlessExempt := rawjson.NewObject().With("if", exempt[string(step)]).With("else", rawjson.NewObject().With("multipleOf", step))
		return schema.Without("multipleOf").With("allOf", rawjson.ArrayOf(append(slices.Collect(schema.Get("allOf").Elements()), unlessExempt)...))
	}))
}

// misjudged returns, sorted, the numbers in a value that are exact multiples of step but fail the test in floating point.
func misjudged(value, step rawjson.Value) (numbers []rawjson.Value) {
	exactStep := step.Exact()
	value.MapScalars(func(scalar rawjson.Value) rawjson.Value {
		if _, fraction := math.Modf(scalar.Float() / step.Float()); fraction != 0 {
			if exact := scalar.Exact(); exact != nil && exact.Quo(exact, exactStep).IsInt() {
				numbers = append(numbers, scalar)
			}
		}
		return scalar
	})
	slices.SortFunc(numbers, func(a, b rawjson.Value) int { return cmp.Compare(a.Float(), b.Float()) })
	return slices.CompactFunc(numbers, func(a, b rawjson.Value) bool { return a.Float() == b.Float() })
}

// oneOfSorted returns a schema that matches exactly these sorted numbers.
// The schema is a binary search built from if/then/else, because the validator would scan one long enum linearly for each number.
func oneOfSorted(numbers []rawjson.Value) rawjson.Value {
	const mostInOne = 8
	if len(numbers) <= mostInOne {
		return rawjson.NewObject().With("enum", rawjson.ArrayOf(numbers...))
	}
	half := len(numbers) / 2
	return rawjson.NewObject().With("if", rawjson.NewObject().With("minimum", numbers[half])).
		With("then", oneOfSorted(numbers[half:])).With("else", oneOfSorted(numbers[:half]))
}
