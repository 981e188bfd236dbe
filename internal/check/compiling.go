package check

import (
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// This file finds keywords that stop the TypeScript SDK from compiling an outputSchema with its validator, Ajv.
// In version 1 of the SDK, one such schema makes the whole tools/list request fail.

// uncompilable returns the keywords of an output schema that Ajv rejects, and the reason for each.
func uncompilable(p place) (keywords, reasons []string) {
	if p.isInput {
		return nil, nil
	}
	for key, value := range p.schema.Members() {
		if reason := whyUncompilable(key.Text(), value, p.schema); reason != "" {
			keywords, reasons = append(keywords, key.Text()), append(reasons, reason)
		}
	}
	return keywords, reasons
}

func whyUncompilable(keyword string, value, schema rawjson.Value) string {
	types := append(schema.Get("type").Strings(), schema.Get("type").Text())
	switch {
	case keyword == "id":
		return "id is the keyword of draft 4, and is now $id"
	case keyword == "$async" && value.True():
		return "$async makes Ajv validate asynchronously, and the SDK does not wait for the result"
	case keyword == "enum" && string(value.Compact()) == "[]":
		return "enum is empty"
	case keyword == "nullable" && schema.Get("type") == nil:
		return "nullable needs a type beside it"
	case keyword == "nullable" && string(value) == "false" && slices.Contains(types, "null"):
		return "nullable is false, and the type is null"
	case keyword == "pattern":
		return patternFault(value.Text())
	case keyword == "patternProperties":
		for _, pattern := range value.Names() {
			if fault := patternFault(pattern); fault != "" {
				return fault
			}
		}
	}
	return ""
}

func findUncompilable(p place) string {
	_, reasons := uncompilable(p)
	return strings.Join(reasons, ", and ")
}

func withoutUncompilable(p place) rawjson.Value {
	keywords, _ := uncompilable(p)
	if slices.Contains(keywords, "patternProperties") { // The properties that the patterns matched must still be allowed.
		keywords = append(keywords, "additionalProperties", "unevaluatedProperties")
	}
	return p.schema.Without(keywords...)
}
