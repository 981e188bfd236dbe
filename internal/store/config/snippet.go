package config

import (
	"bytes"
	"os"
	"regexp"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// ParseSnippet returns the entries in a fragment of any host's config, as a README would show it. The fragment may be a whole
// file, its section of servers, one server, or some members without their braces. The origin argument names the text in errors.
func ParseSnippet(origin string, text []byte) ([]Entry, error) {
	document, err := parseSnippet(origin, text)
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	if nested := document.Get("mcp"); nested.Get("servers") != nil && nested.Get("servers", "type") == nil && !usesOpencodeKeys(nested.Get("servers")) {
		document = nested // VS Code's settings.json has its mcp.json as a member.
	}
	if isEntry(document) {
		document = rawjson.NewObject().With("inputs", document.Get("inputs")).WithPath(document, commonSection, "")
	}
	host := identify("", document)
	if host == own {
		host = claudeCode
	}
	file := newFile(place{path: origin, host: host}, nil)
	file.named, file.isSnippet, file.document, file.switches = true, true, document, func() []switches { return nil }
	file.workspace, _ = os.Getwd() // Without a current folder, relative paths stay as they are.
	file.findSections(nil)
	return slices.Collect(file.entries()), nil
}

// isEntry reports whether document is a single server entry, rather than a map of servers in which one is called "url" or "server".
func isEntry(document rawjson.Value) bool {
	return isServer(document.MapMembers(func(_, value rawjson.Value) rawjson.Value {
		if isServer(value) {
			return rawjson.Value("null")
		}
		return value
	})) && document.Get("server").Kind() != rawjson.Object
}

func usesOpencodeKeys(servers rawjson.Value) bool {
	for _, entry := range servers.Members() {
		if entry.Get("type").Is("local") || entry.Get("type").Is("remote") {
			return true
		}
	}
	return false
}

// parseSnippet detects the format from the first line that is not a comment, and parses the text.
func parseSnippet(origin string, text []byte) (rawjson.Value, error) {
	const comments = `\A(?:\s|(?:#|//).*|/\*(?s:.*?)\*/)*`
	start := len(regexp.MustCompile(comments).Find(text))
	switch rest := text[start:]; {
	case regexp.MustCompile(`\A\[\s*mcp_servers\b|\Amcp_servers\b`).Match(rest), regexp.MustCompile(`(?m)^\[mcp_servers\b`).Match(rest):
		return parseTOML(origin, text)
	case regexp.MustCompile(`\A[\w.-]+\s*=`).Match(rest):
		text = regexp.MustCompile(`(?m)^\[(\w+)\]`).ReplaceAll(text, []byte(`[mcp_servers."".$1]`))
		return parseTOML(origin, append([]byte(`[mcp_servers.""]`+"\n"), text...))
	case bytes.HasPrefix(rest, []byte(`"`)):
		return parseJSON(origin, slices.Concat(blanked(text[:start]), []byte("{"), rest, []byte("\n}")))
	default:
		return parseJSON(origin, append(blanked(text[:start]), bytes.TrimRight(rest, ", \t\r\n")...))
	}
}

// blanked keeps only the line breaks, so that errors have the right line.
func blanked(text []byte) []byte { return bytes.Repeat([]byte("\n"), bytes.Count(text, []byte("\n"))) }
