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

// Spellings returns a URI, and then what each group on the way to its server makes of it.
// It returns nil for one that names more groups than can be nested.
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
