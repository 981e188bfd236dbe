package contract

import (
	"bytes"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

// This file puts an item in canonical form for a snapshot, so that the server's order of object keys and of sets
// such as "required" does not matter.

func sortedItem(item rawjson.Value) rawjson.Value {
	return item.Sorted().MapMembers(func(name, value rawjson.Value) rawjson.Value {
		switch name.Text() {
		case "inputSchema", "outputSchema":
			return sortedSchema(value)
		case "arguments":
			return sortedSet(value)
		default:
			return value
		}
	})
}

func sortedSchema(document rawjson.Value) rawjson.Value {
	sets := []string{"required", "enum", "type"}
	if !slices.ContainsFunc(schemadoc.New[memo](document).Schemas(), pointsIntoBranches) {
		sets = append(sets, "anyOf", "oneOf", "allOf")
	}
	return schemadoc.Rewrite(document, func(schema rawjson.Value) rawjson.Value {
		return schema.MapMembers(func(keyword, value rawjson.Value) rawjson.Value {
			if slices.ContainsFunc(sets, keyword.Is) {
				return sortedSet(value)
			}
			return value
		})
	})
}

// pointsIntoBranches reports whether a schema has a $ref by position, such as "#/anyOf/0", which some generators write.
// Sorting the branches would break such a reference.
func pointsIntoBranches(schema *node) bool {
	return strings.Contains(schema.Value("$ref").Text(), "Of/")
}

func sortedSet(set rawjson.Value) rawjson.Value {
	if set.Kind() != rawjson.Array {
		return set
	}
	return rawjson.ArrayOf(slices.SortedFunc(set.Elements(), func(a, b rawjson.Value) int { return bytes.Compare(a, b) })...)
}
