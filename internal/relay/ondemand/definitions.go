package ondemand

import "mcpq/internal/wire/rawjson"

// The names of the four tools.
const (
	searchTools      = "search_tools"
	describeTool     = "describe_tool"
	callTool         = "call_tool"
	callReadOnlyTool = "call_read_only_tool"
)

func definitions() rawjson.Value {
	const (
		name     = `"name":{"type":"string","description":"The tool's name, as search_tools gives it"}`
		call     = `{"type":"object","properties":{` + name + `,"arguments":{"type":"object","additionalProperties":true}},"required":["name"]}`
		readOnly = `"annotations":{"readOnlyHint":true}`
	)
	return rawjson.Value(`[{
		"name":"` + searchTools + `",
		"description":"Find tools by keywords. There are many more than are listed here, so search before you conclude that something cannot be done. Gives one line for each, the best first.",
		"inputSchema":{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer","minimum":1,"default":10}},"required":["query"]},
		` + readOnly + `
	},{
		"name":"` + describeTool + `",
		"description":"Get a tool's whole description and schemas.",
		"inputSchema":{"type":"object","properties":{` + name + `},"required":["name"]},
		` + readOnly + `
	},{
		"name":"` + callTool + `",
		"description":"Call any tool that search_tools finds.",
		"inputSchema":` + call + `
	},{
		"name":"` + callReadOnlyTool + `",
		"description":"Call a tool that search_tools marks [read-only]. Prefer this to call_tool for those.",
		"inputSchema":` + call + `,
		` + readOnly + `
	}]`).Compact()
}

// definition returns the definition of one of the four tools, or nil for any other name.
func definition(name string) rawjson.Value {
	for tool := range definitions().Elements() {
		if tool.Get("name").Is(name) {
			return tool
		}
	}
	return nil
}
