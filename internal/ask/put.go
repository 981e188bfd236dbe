package ask

// This file routes the questions of "mcpq ask" to whoever can answer them.

import (
	"context"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/system/asksocket"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// routeQuestions gets the responses to an inputRequests object. If this process runs inside a manifest's command, the
// questions go to the client that called the command. Otherwise they go to the user at the terminal.
func (t *Terminal) routeQuestions(ctx context.Context, requests rawjson.Value) (responses rawjson.Value, err error) {
	if asksocket.IsOffered() {
		return asksocket.Ask(ctx, requests)
	}
	for key, request := range requests.Members() {
		switch {
		case !request.Get("method").Is(mcp.Elicit):
			return nil, fault.Input.Errorf("nobody can be asked: a model or roots are available only inside a manifest's command")
		case !t.streams.Interactive():
			return nil, fault.Input.Errorf("nobody can be asked: there is no terminal, and this is not running inside a manifest's command")
		}
		response, err := t.elicit(ctx, request.Get("params"))
		if err != nil {
			return nil, err
		}
		responses = responses.With(key.Text(), response)
	}
	return responses, nil
}

func (t *Terminal) elicit(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	message, form := params.Get("message").Text(), schema.New(params.Get("requestedSchema"))
	answers := t.NewAnswers(Options{Interactive: true})
	if params.Get("mode").Is("url") {
		return answers.visit(ctx, message, params.Get("url").Text())
	}
	return t.converse(ctx, func() (rawjson.Value, error) {
		if fields := form.Fields(); len(fields) == 1 && fields[0].Name == mcp.AnswerField {
			answer, err := answers.askOnlyField(ctx, message, fields[0])
			return elicitResult("accept").WithPath(answer, "content", mcp.AnswerField), err
		}
		return answers.askForm(ctx, message, form, nil)
	})
}

// askOnlyField prompts for a form's only field, on the same line as the form's message.
func (a *Answers) askOnlyField(ctx context.Context, message string, field schema.Field) (rawjson.Value, error) {
	if field.Keyword("type").Is("boolean") && field.Keyword("default") == nil {
		yes, err := a.terminal.Agrees(ctx, message)
		return rawjson.Bool(yes), err
	}
	if choices := field.Choices(); choices != nil {
		message += " (" + strings.Join(choices, ", ") + ")"
	}
	if fallback := field.Keyword("default"); fallback != nil {
		message += " [" + fallback.Display() + "]"
	}
	return a.askField(ctx, message+" ", field)
}

// putOne is like put, but for a single request.
func (t *Terminal) putOne(ctx context.Context, request rawjson.Value) (rawjson.Value, error) {
	responses, err := t.routeQuestions(ctx, rawjson.NewObject().With("", request))
	return responses.Get(""), err
}
