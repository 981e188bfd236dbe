package mcp

import "mcpq/internal/wire/rawjson"

// AnswerField is the one field of the forms that mcpq makes.
const AnswerField = "answer"

// InputRequest returns one member of inputRequests.
func InputRequest(method string, params rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText("method", method).With("params", params)
}

// Form returns the request to fill in a form.
func Form(message string, schema rawjson.Value) rawjson.Value {
	return InputRequest(Elicit, rawjson.NewObject().WithText("message", message).With("requestedSchema", schema))
}

// OneField returns the schema of a form that has only AnswerField.
func OneField(field rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText("type", "object").WithPath(field, "properties", AnswerField).
		With("required", rawjson.ArrayOf(rawjson.Quote(AnswerField)))
}

// Confirmation returns a request for a yes or a no. The field has no default, because a client might submit a default without asking the user.
func Confirmation(message string) rawjson.Value {
	return Form(message, OneField(rawjson.Value(`{"type":"boolean","title":"Yes"}`)))
}

// IsAccepted reports whether the user accepted an elicitation.
func IsAccepted(response rawjson.Value) bool { return response.Get("action").Is("accept") }

// IsYes reports whether the response to a Confirmation is a yes.
func IsYes(response rawjson.Value) bool {
	return IsAccepted(response) && response.Get("content", AnswerField).True()
}
