package links

import "strings"

// A URI that must say whose it is gets one of these in front, and then the member's label and a slash.
const (
	qualifier = "mcpq://"
	// viewQualifier is for the views of MCP Apps, which hosts take only with this scheme.
	viewQualifier = "ui://mcpq/"
)

// Qualify returns a URI that names the group's member that has it. A template becomes one whose expansions are qualified.
func Qualify(label, uri string) string {
	if strings.HasPrefix(uri, "ui://") {
		return viewQualifier + label + "/" + uri
	}
	return qualifier + label + "/" + uri
}

// Unqualify undoes Qualify.
func Unqualify(uri string) (label, own string, ok bool) {
	for _, start := range []string{qualifier, viewQualifier} {
		if rest, found := strings.CutPrefix(uri, start); found {
			return strings.Cut(rest, "/")
		}
	}
	return "", "", false
}
