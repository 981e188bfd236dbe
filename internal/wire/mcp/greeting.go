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

// CapabilitiesAsOf returns a client's capabilities without what came after a legacy revision.
func CapabilitiesAsOf(version string, capabilities rawjson.Value) rawjson.Value {
	if version < "2025-11-25" {
		capabilities = capabilities.Without("tasks")
		if modes := capabilities.Get("elicitation"); modes.Get("url") != nil && modes.Get("form") == nil {
			capabilities = capabilities.Without("elicitation")
		}
		for _, name := range []string{"elicitation", "sampling"} {
			if capabilities.Get(name).Names() != nil {
				capabilities = capabilities.With(name, rawjson.NewObject())
			}
		}
	}
	if version < "2025-06-18" {
		capabilities = capabilities.Without("elicitation")
	}
	return capabilities
}
