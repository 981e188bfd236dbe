package ask

// This file has the kinds of question that a command can ask with "mcpq ask".

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/arguments/validate"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// modelTokens is the maxTokens of a sampling request.
const modelTokens = 4096

var errDeclined = fault.Failed.Errorf("the question was declined")

// A Reply is an answer, both as JSON and as plain text for a shell script. A declined question may return a Reply together with its error.
type Reply struct {
	Value rawjson.Value
	Text  string
}

func asJSON(value rawjson.Value) Reply { return Reply{value, string(value.OneLine()) + "\n"} }

// Text asks for a line of text, or for one of the choices if there are any.
func (t *Terminal) Text(ctx context.Context, message string, choices []string, fallback *string) (Reply, error) {
	form, err := t.Form(ctx, message, mcp.OneField(rawjson.Of(struct {
		Type    string   `json:"type"`
		Enum    []string `json:"enum,omitempty"`
		Default *string  `json:"default,omitzero"`
	}{"string", choices, fallback})))
	answer := form.Value.Get(mcp.AnswerField)
	return Reply{answer, answer.Text() + "\n"}, err
}

// Confirm asks a yes-or-no question, and returns an error for any answer other than yes.
func (t *Terminal) Confirm(ctx context.Context, message string) (Reply, error) {
	switch response, err := t.putOne(ctx, mcp.Confirmation(message)); {
	case err != nil:
		return Reply{}, err
	case mcp.IsYes(response):
		return Reply{Value: rawjson.Bool(true)}, nil
	default:
		return Reply{Value: rawjson.Bool(false)}, output.Silent{Err: errDeclined}
	}
}

// Form asks the user to fill in a form, and returns the values with defaults applied. It fails if they do not match the form's schema.
func (t *Terminal) Form(ctx context.Context, message string, form rawjson.Value) (Reply, error) {
	form = form.WithDefault("type", rawjson.Quote("object")).WithDefault("properties", rawjson.NewObject())
	strict, err := validate.Compile(form)
	if err = cmp.Or(checkForm(form), err); err != nil {
		return Reply{}, fault.Usage.Errorf("the form's schema: %w", err)
	}
	response, err := t.putOne(ctx, mcp.Form(message, form))
	if err != nil || !mcp.IsAccepted(response) {
		return Reply{}, cmp.Or(err, errDeclined)
	}
	content := schema.New(form).WithDefaults(response.Get("content").Or(rawjson.NewObject()))
	if err := strict.Validate(content); err != nil {
		return Reply{}, fault.Failed.Errorf("the answer does not match the form: %w", err)
	}
	return asJSON(content), nil
}

// checkForm rejects a form schema that hosts could not display, or that no answer could satisfy.
func checkForm(form rawjson.Value) error {
	if !form.Get("type").Is("object") {
		return errors.New(`its "type" must be "object"`)
	}
	types := []string{"string", "number", "integer", "boolean", "array"}
	for name, field := range form.Get("properties").Members() {
		if !slices.Contains(types, field.Get("type").Text()) {
			return fmt.Errorf(`the "type" of %s must be one of %s`, name, strings.Join(types, ", "))
		}
	}
	return nil
}

// Page asks the user to visit a URL. The Reply does not contain anything that they enter on the page.
func (t *Terminal) Page(ctx context.Context, message, url string) (Reply, error) {
	params := rawjson.NewObject().WithText("mode", "url").WithText("message", message).WithText("url", url)
	response, err := t.putOne(ctx, mcp.InputRequest(mcp.Elicit, params))
	if err != nil || !mcp.IsAccepted(response) {
		return Reply{}, cmp.Or(err, errDeclined)
	}
	return asJSON(rawjson.NewObject()), nil
}

// Model sends a prompt to the calling client's model, as a sampling request.
func (t *Terminal) Model(ctx context.Context, prompt string) (Reply, error) {
	message := rawjson.NewObject().WithText("role", "user").With("content", rawjson.NewObject().WithText("type", "text").WithText("text", prompt))
	params := rawjson.NewObject().With("messages", rawjson.ArrayOf(message)).With("maxTokens", rawjson.Int(modelTokens))
	response, err := t.putOne(ctx, mcp.InputRequest(mcp.Sample, params))
	blocks := response.Get("content")
	if blocks.Kind() == rawjson.Object {
		blocks = rawjson.ArrayOf(blocks)
	}
	isText := func(block rawjson.Value) bool { return block.Get("type").Is("text") }
	if err != nil || !slices.ContainsFunc(slices.Collect(blocks.Elements()), isText) {
		return Reply{}, cmp.Or(err, fault.Failed.Errorf("the model's answer has no text; --request prints any answer"))
	}
	return Reply{response, strings.TrimSuffix(output.TextOf(response.With("content", blocks)), "\n") + "\n"}, nil
}

// Roots asks the calling client for its roots.
func (t *Terminal) Roots(ctx context.Context) (Reply, error) {
	response, err := t.putOne(ctx, mcp.InputRequest(mcp.ListRoots, rawjson.NewObject()))
	roots := response.Get("roots")
	if err != nil || roots.Kind() != rawjson.Array {
		return Reply{}, cmp.Or(err, errDeclined)
	}
	var lines strings.Builder
	for root := range roots.Elements() {
		lines.WriteString(output.OneLine(root.Get("uri").Text()) + "\n")
	}
	return Reply{roots, lines.String()}, nil
}

// Request sends one raw request, or an inputRequests object with several.
// If one is declined, Request returns all the responses along with the error, since the others may still be useful.
func (t *Terminal) Request(ctx context.Context, requests rawjson.Value) (Reply, error) {
	isOne := requests.Get("method").Kind() == rawjson.String
	if isOne {
		requests = rawjson.NewObject().With("", requests)
	}
	if err := checkRequests(requests); err != nil {
		return Reply{}, fault.Usage.Errorf("--request: %w", err)
	}
	responses, err := t.routeQuestions(ctx, requests)
	if err != nil {
		return Reply{}, err
	}
	for key, request := range requests.Members() {
		if request.Get("method").Is(mcp.Elicit) && !mcp.IsAccepted(responses.Get(key.Text())) {
			err = errDeclined
		}
	}
	if isOne {
		responses = responses.Get("")
	}
	return asJSON(responses), err
}

// checkRequests fails if requests is not a valid inputRequests object.
func checkRequests(requests rawjson.Value) error {
	methods := []string{mcp.Elicit, mcp.Sample, mcp.ListRoots}
	if requests.Names() == nil {
		return errors.New(`expected {"method": ..., "params": ...}, or an object of such requests`)
	}
	for _, request := range requests.Members() {
		if !slices.Contains(methods, request.Get("method").Text()) {
			return fmt.Errorf(`a request's "method" must be one of %s`, strings.Join(methods, ", "))
		}
		if params := request.Get("params"); params.Kind() != rawjson.Object && (params != nil || !request.Get("method").Is(mcp.ListRoots)) {
			return fmt.Errorf(`%s needs an object as its "params"`, request.Get("method").Text())
		}
	}
	return nil
}
