package links

import "strings"

// A qualified URI is one of these prefixes, the member's label, a slash, and the original URI.
const (
	qualifier = "mcpq://"
	// viewQualifier is for the views of MCP Apps, which hosts accept only with the ui scheme.
	viewQualifier = "ui://mcpq/"
)

// Qualify prefixes a URI with the label of the group member that owns it. It also works on a URI template.
func Qualify(label, uri string) string {
	if strings.HasPrefix(uri, "ui://") {
		return viewQualifier + label + "/" + uri
	}
	return qualifier + label + "/" + uri
}

// Spellings returns a URI, followed by each form that results from removing one more group's prefix. It returns nil if the URI has more prefixes
// than groups can be nested.
func Spellings(uri string) []string {
	const maxDepth = 64
	all := []string{uri}
	for _, own, ok := Unqualify(uri); ok; _, own, ok = Unqualify(own) {
		if all = append(all, own); len(all) > maxDepth {
			return nil
		}
	}
	return all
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
