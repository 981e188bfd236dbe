package completions

import (
	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"regexp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// This file completes the ARGs of a tool, a prompt, an event or a URI template.

// argument completes a key, a file after key@, or a value after key=.
func (at Position) argument(source Source) []Candidate {
	end := strings.IndexAny(at.Word, "=@") + 1
	if end > 0 && at.Word[end-1] == '@' {
		return paths(at.Word[:end], at.Word[end:])
	}
	input, ref := at.input(source)
	if end == 0 {
		return at.keys(input)
	}
	key, _ := args.Locate(at.Word[:end-1], input) // A key that is nested too deeply has no choices.
	candidates := plain(at.Word[:end], choicesOf(key.Schema))
	if ref != nil {
		candidates = at.serversValues(source, ref, key.Text)
	}
	if len(candidates) == 0 && isPath(key, at.Word[end:]) {
		return paths(at.Word[:end], at.Word[end:])
	}
	return candidates
}

// isPath guesses whether an argument is a file path, from the text typed so far, the schema's format, or the last word of the key.
func isPath(key args.Key, typed string) bool {
	if !key.Schema.Allows(rawjson.String) && !key.Schema.SaysArray() {
		return false
	}
	return regexp.MustCompile(`^\.{0,2}/`).MatchString(typed) || strings.Contains(key.Schema.Keyword("format").Text(), "path") ||
		regexp.MustCompile(`(?i)(path|file|file_?name|dir|director(y|ie)|folder|cwd)s?(\[\d+\])?$`).MatchString(key.Text)
}

// input returns the argument schema of the tool, prompt, event or URI template on the command line. If the server can complete
// the values, input also returns the ref to send in completion/complete.
func (at Position) input(source Source) (input schema.Schema, ref rawjson.Value) {
	server, name := at.Positionals[0], at.Positionals[1]
	list := mcp.Tools()
	switch at.Command.Name {
	case "request":
		return input, nil
	case "read":
		var variables rawjson.Value
		if template, err := uritemplate.New(name); err == nil {
			for _, variable := range template.Varnames() {
				variables = variables.WithPath(rawjson.NewObject(), "properties", variable)
			}
		}
		return schema.New(variables), rawjson.NewObject().WithText("type", "ref/resource").WithText("uri", name)
	case "watch":
		list = mcp.Events()
	case "prompt":
		list, ref = mcp.Prompts(), rawjson.NewObject().WithText("type", "ref/prompt").WithText("name", name)
	}
	for _, item := range source.Items(server, list) {
		if item.Get("name").Is(name) {
			return source.Arguments(list, item), ref
		}
	}
	return input, nil
}

// keys completes an argument's key. It offers the top-level keys, the keys under the path typed so far, and one more level
// under those that match.
func (at Position) keys(input schema.Schema) (candidates []Candidate) {
	fields := input.Fields()
	if end := strings.LastIndexAny(at.Word, ".]"); end > 0 {
		typed := strings.TrimSuffix(at.Word[:end+1], ".")
		key, _ := args.Locate(typed, input) // A key that is nested too deeply has no fields.
		fields = append(fields, fieldsWithin(schema.Field{Schema: key.Schema, Name: typed})...)
	}
	for _, outer := range slices.Clone(fields) {
		if strings.HasPrefix(outer.Name, at.Word) || strings.HasPrefix(at.Word, outer.Name) {
			fields = append(fields, fieldsWithin(outer)...)
		}
	}
	given, offered := at.given(), map[string]bool{}
	for _, field := range fields {
		if !offered[field.Name] && (given.Get(field.Name) == nil || field.SaysArray()) {
			candidates, offered[field.Name] = append(candidates, Candidate{field.Name + "=", field.Keyword("description").Text()}), true
		}
	}
	return candidates
}

func fieldsWithin(outer schema.Field) []schema.Field {
	inside, key := outer.Inside()
	fields := inside.Fields()
	for i := range fields {
		fields[i].Name = key + "." + fields[i].Name
	}
	return fields
}

func (at Position) given() rawjson.Value {
	given := rawjson.NewObject()
	for _, word := range at.Positionals[2:] {
		if key, value, ok := strings.Cut(word, "="); ok {
			given = given.WithText(strings.TrimSuffix(key, ":"), value)
		}
	}
	return given
}

func choicesOf(s schema.Schema) []string {
	if choices := s.Choices(); choices != nil || s.Allows(rawjson.String) || !s.Allows(rawjson.Boolean) {
		return choices
	}
	return []string{"true", "false"}
}

func (at Position) serversValues(source Source, ref rawjson.Value, key string) (candidates []Candidate) {
	params := rawjson.NewObject().With("ref", ref).
		With("argument", rawjson.NewObject().WithText("name", key).WithText("value", at.Word[len(key)+1:])).
		WithPath(at.given(), "context", "arguments")
	for _, value := range source.Values(at.Positionals[0], params) {
		candidates = append(candidates, Candidate{Value: key + "=" + value.Text()})
	}
	return candidates
}
