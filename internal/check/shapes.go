package check

// This file describes the structure that the specification requires of each result.

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A shape checks the structure of a value, and calls report for each mismatch. It is not called for an absent value.
type shape func(v rawjson.Value, path string, report func(path, what string))

// members maps an object's member names to their shapes. A name that ends in ! is required.
type members map[string]shape

func satisfying(what string, holds func(rawjson.Value) bool) shape {
	return func(v rawjson.Value, path string, report func(path, what string)) {
		if !holds(v) {
			report(path, fmt.Sprintf("it is %.60s, and must be %s", v.OneLine(), what))
		}
	}
}

func ofKind(kind rawjson.Kind) shape {
	return satisfying("of the type "+string(kind), func(v rawjson.Value) bool { return v.Kind() == kind })
}

func text() shape { return ofKind(rawjson.String) }
func flag() shape { return ofKind(rawjson.Boolean) }

func oneOf(choices ...string) shape {
	return satisfying(strings.Join(choices, " or "), func(v rawjson.Value) bool { return slices.ContainsFunc(choices, v.Is) })
}

func encoded() shape {
	return satisfying("base64", func(v rawjson.Value) bool {
		_, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(v.Text(), "=\r\n"))
		return v.Kind() == rawjson.String && err == nil
	})
}

func arrayOf(element shape) shape {
	return func(v rawjson.Value, path string, report func(path, what string)) {
		ofKind(rawjson.Array)(v, path, report)
		for i, e := range slices.Collect(v.Elements()) {
			element(e, path+"/"+strconv.Itoa(i), report)
		}
	}
}

func object(all ...members) shape {
	return func(v rawjson.Value, path string, report func(path, what string)) {
		if ofKind(rawjson.Object)(v, path, report); v.Kind() != rawjson.Object {
			return
		}
		for _, some := range all {
			for _, key := range slices.Sorted(maps.Keys(some)) {
				name, isRequired := strings.CutSuffix(key, "!")
				if member := v.Get(name); member != nil {
					some[key](member, path+"/"+name, report)
				} else if isRequired {
					report(path+"/"+name, "it is missing")
				}
			}
		}
	}
}

func named() members {
	icon := object(members{"src!": text(), "mimeType": text(), "sizes": arrayOf(text()), "theme": oneOf("light", "dark")})
	return members{"name!": text(), "title": text(), "description": text(), "icons": arrayOf(icon), "_meta": object()}
}

func annotated() members {
	return members{"annotations": object(members{
		"audience": arrayOf(oneOf("user", "assistant")),
		"priority": satisfying("a number from 0 to 1", func(v rawjson.Value) bool { return v.Kind() == rawjson.Number && v.Float() >= 0 && v.Float() <= 1 }),
		"lastModified": satisfying("a time with its zone", func(v rawjson.Value) bool {
			_, err := time.Parse(time.RFC3339, v.Text())
			return err == nil
		}),
	})}
}

// itemShape returns the shape of a list item. It does not cover a tool's schemas, which the schema rules check.
func itemShape(list mcp.List) shape {
	switch list {
	case mcp.Tools():
		return object(named(), members{
			"annotations": object(members{"title": text(), "readOnlyHint": flag(), "destructiveHint": flag(), "idempotentHint": flag(), "openWorldHint": flag()}),
			"execution":   object(members{"taskSupport": oneOf("required", "optional", "forbidden")}),
		})
	case mcp.Prompts():
		return object(named(), members{"arguments": arrayOf(object(members{"name!": text(), "description": text(), "required": flag()}))})
	default:
		return object(named(), annotated(), members{list.Key + "!": text(), "mimeType": text(), "size": ofKind(rawjson.Number)})
	}
}

func contents(v rawjson.Value, path string, report func(path, what string)) {
	body := members{"text!": text()}
	if v.Get("blob") != nil && v.Get("text").Kind() != rawjson.String {
		body = members{"blob!": encoded()}
	}
	object(members{"uri!": text(), "mimeType": text(), "_meta": object()}, body)(v, path, report)
}

func block(v rawjson.Value, path string, report func(path, what string)) {
	var body members
	switch v.Get("type").Text() {
	case "text":
		body = members{"text!": text()}
	case "image", "audio":
		body = members{"data!": encoded(), "mimeType!": text()}
	case "resource":
		body = members{"resource!": contents}
	case "resource_link":
		itemShape(mcp.Resources())(v, path, report)
		return
	}
	object(members{"type!": oneOf("text", "image", "audio", "resource", "resource_link"), "_meta": object()}, annotated(), body)(v, path, report)
}

func capabilities() shape {
	changing := object(members{"listChanged": flag(), "subscribe": flag()})
	return object(members{
		"tools": changing, "prompts": changing, "resources": changing,
		"logging": object(), "completions": object(), "experimental": object(), "extensions": object(), "tasks": object(),
	})
}

// resultShape returns the shape of a method's result. It does not cover the items of a list.
func resultShape(method string, isModern bool) shape {
	common, cacheable, structured := members{"_meta": object()}, members{}, members{"structuredContent": object()}
	if isModern {
		common[mcp.ResultType+"!"], structured = text(), nil
		cacheable = members{"ttlMs!": ofKind(rawjson.Number), "cacheScope!": oneOf("public", "private")}
	}
	if list, isList := mcp.ListOf(method); isList {
		return object(common, cacheable, members{list.Member + "!": ofKind(rawjson.Array), "nextCursor": text()})
	}
	switch greeting := (members{"capabilities!": capabilities(), "instructions": text()}); method {
	case mcp.Initialize:
		return object(common, greeting, members{"protocolVersion!": text(), "serverInfo!": object(named(), members{"version!": text()})})
	case mcp.Discover:
		return object(common, cacheable, greeting, members{"supportedVersions!": arrayOf(text())})
	case mcp.CallTool:
		return object(common, structured, members{"content!": arrayOf(block), "isError": flag()})
	case mcp.ReadResource:
		return object(common, cacheable, members{"contents!": arrayOf(contents)})
	case mcp.GetPrompt:
		return object(common, members{"description": text(), "messages!": arrayOf(object(members{"role!": oneOf("user", "assistant"), "content!": block}))})
	default:
		return object(common)
	}
}
