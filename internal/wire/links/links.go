// Package links finds and rewrites the resource URIs in MCP messages. It also defines the prefix with which a group marks
// the member that owns a URI.
package links

import (
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A Renamer returns either the same URI or a longer one. EditMember relies on this to detect a change.
type Renamer func(uri string) string

// InResult renames the links in the result of a tool, of a prompt or of a task.
func InResult(result rawjson.Value, rename Renamer) rawjson.Value {
	inBlock := func(block rawjson.Value) rawjson.Value {
		if block.Get("type").Is(mcp.ResourceLink) {
			return At(block, rename, "uri")
		}
		return At(block, rename, "resource", "uri")
	}
	inToolResult := func(result rawjson.Value) rawjson.Value {
		return InViews(EditEach(result, "content", inBlock), rename)
	}
	result = EditEach(result, "messages", func(message rawjson.Value) rawjson.Value { return EditMember(message, "content", inBlock) })
	return inToolResult(EditMember(result, "result", inToolResult))
}

// InViews renames the URI of the MCP Apps view in a tool's definition or result.
func InViews(v rawjson.Value, rename Renamer) rawjson.Value {
	return EditMember(v, mcp.Meta, func(meta rawjson.Value) rawjson.Value {
		meta = At(meta, rename, "ui", "resourceUri")
		// These are older keys, which servers send alongside ui.resourceUri.
		return At(At(meta, rename, "ui/resourceUri"), rename, "openai/outputTemplate")
	})
}

// At renames the URI at a path.
func At(v rawjson.Value, rename Renamer, path ...string) rawjson.Value {
	if uri := v.Get(path...).Text(); uri != "" {
		if renamed := rename(uri); renamed != uri {
			return v.WithPath(rawjson.Quote(renamed), path...)
		}
	}
	return v
}

// EditMember applies edit to one member of v. It returns v unchanged unless the edit changes the member's length.
func EditMember(v rawjson.Value, name string, edit func(rawjson.Value) rawjson.Value) rawjson.Value {
	if old := v.Get(name); old != nil {
		if edited := edit(old); len(edited) != len(old) {
			return v.With(name, edited)
		}
	}
	return v
}

// EditEach is EditMember for each element of an array.
func EditEach(v rawjson.Value, name string, edit func(rawjson.Value) rawjson.Value) rawjson.Value {
	return EditMember(v, name, func(array rawjson.Value) rawjson.Value {
		return array.MapElements(func(_ int, element rawjson.Value) rawjson.Value { return edit(element) })
	})
}
