package mcp

import "mcpq/internal/wire/rawjson"

// WithInstructions returns a greeting with what replace makes of its instructions, and with no second member of that name.
func WithInstructions(greeting rawjson.Value, replace func(rawjson.Value) rawjson.Value) rawjson.Value {
	return greeting.Without("instructions").With("instructions", replace(greeting.Get("instructions")))
}

// GreetingMethod returns the request by which a client of an era greets its server.
func GreetingMethod(isModern bool) string {
	if isModern {
		return Discover
	}
	return Initialize
}
