// Package validate holds a value to every keyword of a schema, where package schema lets through what it cannot understand.
package validate

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpq/internal/wire/rawjson"
)

// A Schema is compiled. It is safe for concurrent use.
type Schema struct {
	document rawjson.Value
	resolved *jsonschema.Resolved
	// steps are the values of its multipleOf keywords.
	steps []rawjson.Value
}

// Compile reports why a schema cannot be used. Remote references are never fetched.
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
	// Strictly: with a duplicate name, a command might read the value that was not checked.
	if err := value.DecodeStrictly(&decoded); err != nil {
		return err
	}
	resolved, err := s.resolvedFor(value)
	if err != nil {
		return err
	}
	return resolved.Validate(decoded)
}
