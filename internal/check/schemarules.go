package check

// This file has the find and repair functions of the schema rules.
// A repaired schema may accept more values than the original. That is safe because the server still validates each call.

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/schemadoc"
)

func without(keyword string) func(place) rawjson.Value {
	return func(p place) rawjson.Value { return p.schema.Without(keyword) }
}

func findBadRoot(p place) string {
	switch {
	case p.depth > 0, p.schema.Get("type").Is("object"), !p.isInput && p.isModern && p.schema.Kind() == rawjson.Object:
		return ""
	case p.schema == nil:
		return "it is missing"
	case p.schema.Kind() != rawjson.Object:
		return fmt.Sprintf("it is %.60s", p.schema.OneLine())
	default:
		return fmt.Sprintf("its type is %.60s", p.schema.Get("type").Or(rawjson.Value("missing")))
	}
}

// repairRoot sets the root's type to "object". It removes an output schema instead if the output might not be an object.
func repairRoot(p place) rawjson.Value {
	switch {
	case !p.isInput && (p.schema.Get("type") != nil || p.schema.Get("properties") == nil):
		return nil
	case p.schema.Kind() != rawjson.Object:
		return rawjson.NewObject().WithText("type", "object")
	default:
		return p.schema.WithText("type", "object")
	}
}

func isListOfStrings(v rawjson.Value) bool {
	return v.Kind() == rawjson.Array && !slices.ContainsFunc(slices.Collect(v.Elements()), func(e rawjson.Value) bool { return e.Kind() != rawjson.String })
}

func findBadRequired(p place) string {
	if required := p.schema.Get("required"); required != nil && !isListOfStrings(required) {
		return fmt.Sprintf("required is %.60s", required.OneLine())
	}
	return ""
}

func findInvalidKeyword(p place) string {
	if kind := p.schema.Kind(); p.depth > 0 && kind != rawjson.Object && kind != rawjson.Boolean {
		return fmt.Sprintf("%.60s is not a schema", p.schema.OneLine())
	}
	var wrong []string
	for _, keyword := range invalidKeywords(p.schema) {
		wrong = append(wrong, fmt.Sprintf("%s cannot be %.60s", keyword, p.schema.Get(keyword).OneLine()))
	}
	return strings.Join(wrong, ", and ")
}

func withoutInvalidKeywords(p place) rawjson.Value {
	if p.schema.Kind() != rawjson.Object {
		return rawjson.NewObject()
	}
	return p.schema.Without(invalidKeywords(p.schema)...)
}

func invalidKeywords(schema rawjson.Value) (keywords []string) {
	for key, value := range schema.Members() {
		if !isValid(key.Text(), value) {
			keywords = append(keywords, key.Text())
		}
	}
	return keywords
}

func isValid(keyword string, value rawjson.Value) bool {
	kind := value.Kind()
	switch keyword {
	case "type":
		return schemadoc.IsTypeName(value.Text()) || isListOfStrings(value) && !slices.ContainsFunc(value.Strings(), func(name string) bool { return !schemadoc.IsTypeName(name) })
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		return kind == rawjson.Number
	case "$ref", "format", "title", "description":
		return kind == rawjson.String
	case "pattern":
		return kind == rawjson.String && mayBeAPattern(value.Text())
	case "enum":
		return kind == rawjson.Array
	case "uniqueItems":
		return kind == rawjson.Boolean
	}
	switch schemadoc.HoldingOf(keyword) {
	case schemadoc.List:
		return kind == rawjson.Array
	case schemadoc.Map:
		return kind == rawjson.Object
	default:
		return true
	}
}

// mayBeAPattern returns false only for a pattern that is certainly invalid in ECMAScript.
// Other errors from Go's parser are ignored, because ECMAScript has syntax that Go lacks.
func mayBeAPattern(pattern string) bool {
	if strings.Contains(pattern, "(?P<") || strings.HasPrefix(pattern, "(?i)") {
		return false
	}
	_, err := syntax.Parse(pattern, syntax.Perl)
	mistake, isMistake := errors.AsType[*syntax.Error](err)
	return !isMistake || strings.Contains(pattern, "[]") || strings.Contains(pattern, "[^]") || !slices.Contains([]syntax.ErrorCode{
		syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingBracket, syntax.ErrTrailingBackslash, syntax.ErrMissingRepeatArgument,
	}, mistake.Code)
}

// findDanglingRef finds a $ref that cannot be resolved. It does not report a reference that an $anchor or an $id in the schema might resolve.
func findDanglingRef(p place) string {
	ref := p.schema.Get("$ref")
	switch text := ref.Text(); {
	case ref.Kind() != rawjson.String, p.root.Resolve(text) != nil, p.root.hasIDs():
	case p.root.Get("$id") != nil && !strings.HasPrefix(text, "#"), p.root.hasAnchors() && !strings.Contains(text, "/"):
	default:
		return fmt.Sprintf("$ref %.200s leads nowhere in the schema", ref)
	}
	return ""
}

func findBooleanArgument(p place) string {
	if p.depth == 1 && p.keyword == "properties" && p.schema.Kind() == rawjson.Boolean {
		return "its schema is a bare " + string(p.schema)
	}
	return ""
}

func findNestedTrue(p place) string {
	if p.depth > 1 && p.keyword == "properties" && p.schema.True() {
		return "its schema is a bare true"
	}
	return ""
}

func spellOut(p place) rawjson.Value {
	if p.schema.True() {
		return rawjson.NewObject()
	}
	return rawjson.NewObject().With("not", rawjson.NewObject())
}

func findOddKey(p place) string {
	if p.isInput && p.depth == 1 && p.keyword == "properties" && !isPlainName(p.name, "_.-") {
		return fmt.Sprintf("the key is %.100q", p.name)
	}
	return ""
}

func isPlainName(name, marks string) bool {
	const longest = 64
	isOdd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	}
	return name != "" && len(name) <= longest && !strings.ContainsFunc(name, isOdd)
}

func findArrayWithoutItems(p place) string {
	if types := p.schema.Get("type"); p.isInput && (types.Is("array") || slices.Contains(types.Strings(), "array")) && p.schema.Get("items") == nil {
		return "it is an array without items"
	}
	return ""
}

func addItems(p place) rawjson.Value { return p.schema.With("items", rawjson.NewObject()) }

func combinations() []string { return []string{"allOf", "anyOf", "oneOf"} }

func findRootCombination(p place) string {
	for _, keyword := range combinations() {
		if p.isInput && p.depth == 0 && p.schema.Get(keyword) != nil {
			return "it has " + keyword + " at its root"
		}
	}
	return ""
}

// mergeBranches flattens a root allOf, anyOf or oneOf into one object schema.
// A property is required if any branch of allOf requires it, or if every branch of anyOf or oneOf does.
func mergeBranches(p place) rawjson.Value {
	required := p.schema.Get("required").Strings()
	var branches []rawjson.Value
	for _, keyword := range combinations() {
		var own []rawjson.Value
		for branch := range p.schema.Get(keyword).Elements() {
			own = append(own, p.root.Resolve(branch.Get("$ref").Text()).Value().Or(branch))
		}
		for _, branch := range own {
			for _, name := range branch.Get("required").Strings() {
				lacksIt := func(other rawjson.Value) bool { return !slices.Contains(other.Get("required").Strings(), name) }
				if !slices.Contains(required, name) && (keyword == "allOf" || !slices.ContainsFunc(own, lacksIt)) {
					required = append(required, name)
				}
			}
		}
		branches = append(branches, own...)
	}
	merged := p.schema.Without(append(combinations(), "unevaluatedProperties")...).With("properties", mergedProperties(p.schema.Get("properties"), branches))
	if required != nil {
		merged = merged.With("required", rawjson.Of(required))
	}
	return merged
}

// mergedProperties adds the branches' properties to the root's own, which take precedence.
// A property that differs between branches becomes an anyOf of its definitions.
func mergedProperties(own rawjson.Value, branches []rawjson.Value) rawjson.Value {
	var names []string
	forms := map[string][]rawjson.Value{}
	for _, branch := range branches {
		for key, schema := range branch.Get("properties").Members() {
			name := key.Text()
			if forms[name] == nil {
				names = append(names, name)
			}
			if !slices.ContainsFunc(forms[name], func(other rawjson.Value) bool { return rawjson.Equal(other, schema) }) {
				forms[name] = append(forms[name], schema)
			}
		}
	}
	merged := own.Or(rawjson.NewObject())
	for _, name := range names {
		schema := forms[name][0]
		if len(forms[name]) > 1 {
			schema = rawjson.NewObject().With("anyOf", rawjson.ArrayOf(forms[name]...))
		}
		merged = merged.WithDefault(name, schema)
	}
	return merged
}
