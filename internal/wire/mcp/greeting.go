package mcp

import "mcpq/internal/wire/rawjson"

// WithInstructions applies replace to the instructions in a handshake result. It also removes any duplicate "instructions" members.
func WithInstructions(greeting rawjson.Value, replace func(rawjson.Value) rawjson.Value) rawjson.Value {
	return greeting.Without("instructions").With("instructions", replace(greeting.Get("instructions")))
}

// GreetingMethod returns the handshake method of an era.
func GreetingMethod(isModern bool) string {
	if isModern {
		return Discover
	}
	return Initialize
}

// CapabilitiesAsOf removes the client capabilities that are newer than the given legacy revision.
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
