// Package validate checks a value strictly against every keyword of a JSON Schema.
// Package schema, in contrast, is lenient and allows whatever it does not understand.
package validate

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpq/internal/wire/rawjson"
)

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	document rawjson.Value
	resolved *jsonschema.Resolved
	// steps are the values of its multipleOf keywords.
	steps []rawjson.Value
}

// Compile prepares a schema for validation, or returns why it cannot be used. It never fetches remote references.
func Compile(document rawjson.Value) (*Schema, error) {
	resolved, err := resolve(document)
	if err != nil {
		return nil, err
	}
	return &Schema{document, resolved, stepsIn(document)}, nil
}

func resolve(document rawjson.Value) (*jsonschema.Resolved, error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, err
	}
	switch dialect := parsed.Schema; {
	case strings.Contains(dialect, "json-schema.org/draft-07/"):
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	case dialect == "" || strings.Contains(dialect, "json-schema.org/draft/2020-12/"):
		parsed.Schema = ""
	default:
		return nil, fmt.Errorf("the dialect %q is not supported; use 2020-12 or draft-07", dialect)
	}
	return parsed.Resolve(nil)
}

// Validate checks a value.
func (s *Schema) Validate(value rawjson.Value) error {
	var decoded any
	// Duplicate keys are refused, because a command might read a different one of the values than the one that was validated.
	if err := value.DecodeStrictly(&decoded); err != nil {
		return err
	}
	resolved, err := s.resolvedFor(value)
	if err != nil {
		return err
	}
	return resolved.Validate(decoded)
}
