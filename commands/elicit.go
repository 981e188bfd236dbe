package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/browse"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
	"mcpq/output"
)

func elicitResult(action string) rawjson.Value { return rawjson.NewObject().WithText("action", action) }

func (g *answers) elicit(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	switch message := params.Get("message").Text(); {
	case g.decline:
		return elicitResult("decline"), nil
	case params.Get("mode").Is("url"):
		return g.visit(ctx, message, params.Get("url").Text())
	default:
		return g.fill(ctx, message, schema.New(params.Get("requestedSchema")))
	}
}

// fill uses the --answer flags that this form has fields for: a call may bring
// several forms. One that none is for is not accepted by their defaults.
func (g *answers) fill(ctx context.Context, message string, form schema.Schema) (rawjson.Value, error) {
	mine := slices.DeleteFunc(slices.Clone(g.fields), func(field args.Arg) bool { return !form.Declares(field.Key) })
	for _, field := range g.fields {
		if meant := suggest.Nearest(field.Key, form.Names()); meant != "" && !form.Declares(field.Key) {
			g.streams.Warn(fmt.Sprintf("the form has no field %q; did you mean %q?", field.Key, meant))
		}
	}
	given, err := args.Build(nil, mine, form)
	content := form.WithDefaults(given)
	if err == nil {
		_, err = form.Check(content)
	}
	answered := g.accept || len(mine) > 0
	switch {
	case answered && err == nil:
		return elicitResult("accept").With("content", content), nil
	case g.interactive:
		return g.atTerminal(ctx, func() (rawjson.Value, error) { return g.askForm(message, form, given) })
	case answered:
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

// atTerminal asks one thing at a time. Ctrl-D cancels.
func (g *answers) atTerminal(ctx context.Context, ask func() (rawjson.Value, error)) (rawjson.Value, error) {
	if err := g.terminal.Acquire(ctx); err != nil {
		return nil, err
	}
	defer g.terminal.Release()
	result, err := wait.Do(ctx, ask)
	if errors.Is(err, io.EOF) {
		return nil, fault.Input.Errorf("the server's question was not answered")
	}
	return result, err
}

func (g *answers) askForm(message string, form schema.Schema, content rawjson.Value) (rawjson.Value, error) {
	g.streams.Say("The server asks: " + message)
	fields := form.Fields()
	for _, field := range fields {
		if given := content.Get(field.Name); given == nil || !field.Accepts(given) {
			value, err := g.askField(field)
			if err != nil {
				return nil, err
			}
			content = content.Without(field.Name).With(field.Name, value)
		}
	}
	if len(fields) == 0 {
		if yes, err := g.confirm("Accept?"); !yes {
			return elicitResult("decline"), err
		}
	}
	return elicitResult("accept").With("content", content.Or(rawjson.NewObject())), nil
}

// askField asks until the answer suits. Nothing means the default, if the field can do without.
func (g *answers) askField(field schema.Field) (rawjson.Value, error) {
	for {
		line, err := g.streams.Ask(strings.TrimSpace(fmt.Sprintf("  %s <%s> %s", field.Name, field.TypeName(), fieldNotes(field))) + ": ")
		if fallback := field.Keyword("default"); err != nil || line == "" && (fallback != nil || !field.Required) {
			return fallback, err
		}
		if value := typeAnswer(line, field.Schema); line != "" && field.Accepts(value) {
			return value, nil
		}
		g.streams.Say("That does not suit this field.")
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
	value, _ := args.Value(words, s) // fails only for several words and no array
	return value
}

func (g *answers) confirm(question string) (bool, error) {
	line, err := g.streams.Ask(question + " [y/N] ")
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "y"), err
}

// visit never opens a page unasked, and shows its whole address first.
func (g *answers) visit(ctx context.Context, message, address string) (rawjson.Value, error) {
	page, err := url.Parse(address)
	if err != nil || !weburl.IsSecure(page) {
		return nil, fault.Input.Errorf("the server asks for %q to be opened, which is not an https address", address)
	}
	request := fmt.Sprintf("the server asks: %s\nvisit %s", message, page)
	switch {
	case g.accept:
		g.streams.Say("mcpq: " + request)
		return elicitResult("accept"), nil
	case !g.interactive:
		return nil, fault.Input.Errorf("%s, and run this again with --accept (or --decline)", request)
	}
	return g.atTerminal(ctx, func() (rawjson.Value, error) {
		g.streams.Say("mcpq: " + request)
		if yes, err := g.confirm("Open this page of " + page.Host + "?"); !yes {
			return elicitResult("decline"), err
		}
		go func() { _ = browse.Open(page.String()) }() // the address is on the screen
		_, err := g.streams.Ask("Press Enter when you are done there. ")
		return elicitResult("accept"), err
	})
}
