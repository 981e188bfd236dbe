package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func elicitResult(action string) rawjson.Value { return rawjson.NewObject().WithText("action", action) }

func (a *Answers) elicit(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	switch message := params.Get("message").Text(); {
	case a.Decline:
		return elicitResult("decline"), nil
	case params.Get("mode").Is("url"):
		return a.visit(ctx, message, params.Get("url").Text())
	default:
		return a.fill(ctx, message, schema.New(params.Get("requestedSchema")))
	}
}

// fill answers a form. It uses only the --answer flags that match the form's fields, because one call may send several forms.
// If no flag matches, the form is not accepted with its defaults unless --accept is set.
func (a *Answers) fill(ctx context.Context, message string, form schema.Schema) (rawjson.Value, error) {
	mine := slices.DeleteFunc(slices.Clone(a.Fields), func(field args.Arg) bool { return !form.Declares(field.Key) })
	for _, field := range a.Fields {
		if meant := suggest.Nearest(field.Key, form.Names()); meant != "" && !form.Declares(field.Key) {
			a.terminal.streams.Warn(fmt.Sprintf("the form has no field %q; did you mean %q?", field.Key, meant))
		}
	}
	given, err := args.Build(nil, mine, form)
	content := form.WithDefaults(given)
	if err == nil {
		_, err = form.Check(content)
	}
	_, isMissing := errors.AsType[schema.Missing](err) // The message of Missing suggests tool arguments, which would be wrong advice here.
	answered := a.Accept || len(mine) > 0
	switch {
	case answered && err == nil:
		return elicitResult("accept").With("content", content), nil
	case a.Interactive:
		return a.terminal.converse(ctx, func() (rawjson.Value, error) { return a.askForm(ctx, "The server asks: "+message, form, given) })
	case answered && !isMissing:
		return nil, fault.Input.Errorf("the server asks: %s\n%w; answer with: %s", message, err, answerFlags(form))
	default:
		return nil, fault.Input.Errorf("the server asks: %s\nanswer with: %s (or --decline)", message, answerFlags(form))
	}
}

func answerFlags(form schema.Schema) string {
	var flags []string
	for _, field := range form.Fields() {
		hint := strings.Join(field.Choices(), "|")
		if hint == "" {
			hint = "<" + field.TypeName() + ">"
		}
		flag := "--answer " + output.ShellWord(field.Name) + "=" + hint
		if !field.Required || field.Keyword("default") != nil {
			flag = "[" + flag + "]"
		}
		flags = append(flags, flag)
	}
	if !slices.ContainsFunc(flags, func(flag string) bool { return flag[0] != '[' }) {
		flags = append([]string{"--accept"}, flags...)
	}
	return strings.Join(flags, " ")
}

func (a *Answers) askForm(ctx context.Context, message string, form schema.Schema, content rawjson.Value) (rawjson.Value, error) {
	a.terminal.streams.Say(message)
	fields := form.Fields()
	for _, field := range fields {
		if given := content.Get(field.Name); given == nil || !field.MatchesType(given) {
			value, err := a.askField(ctx, strings.TrimSpace(fmt.Sprintf("  %s <%s> %s", field.Name, field.TypeName(), output.OneLine(field.Notes())))+": ", field)
			if err != nil {
				return nil, err
			}
			content = content.Without(field.Name).With(field.Name, value)
		}
	}
	if len(fields) == 0 {
		if yes, err := a.terminal.Agrees(ctx, "Accept?"); !yes {
			return elicitResult("decline"), err
		}
	}
	return elicitResult("accept").With("content", content.Or(rawjson.NewObject())), nil
}

// askField prompts until the answer is valid. An empty answer selects the default, or skips an optional field that has none.
func (a *Answers) askField(ctx context.Context, prompt string, field schema.Field) (rawjson.Value, error) {
	for {
		line, err := a.terminal.streams.AskContext(ctx, prompt)
		if fallback := field.Keyword("default"); err != nil || line == "" && (fallback != nil || !field.Required) {
			return fallback, err
		}
		if value := typeAnswer(line, field.Schema); line != "" && field.MatchesType(value) {
			return value, nil
		}
		a.terminal.streams.Say("That is not valid for this field.")
	}
}

func typeAnswer(line string, s schema.Schema) rawjson.Value {
	words := []args.Arg{{Text: line}}
	if s.SaysArray() {
		words = nil
		for element := range strings.SplitSeq(line, ",") {
			words = append(words, args.Arg{Text: strings.TrimSpace(element)})
		}
	} else if spoken, ok := map[string]string{"y": "true", "yes": "true", "n": "false", "no": "false"}[line]; ok && !s.Allows(rawjson.String) {
		words[0].Text = spoken
	}
	value, _ := args.Value(words, s) // Value fails only for several words without an array schema.
	return value
}
