package policy

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A Subject is the tool, resource, prompt or event that a client wants to list or use, with the facts that rules check.
type Subject struct {
	Kind Kind
	// Names starts with the name or URI that the client uses. The rest are its names inside each group member on the path to the real server.
	Names []string
	// Definition is the item as the server lists it. If it is nil, any rule that needs a definition refuses the Subject.
	Definition rawjson.Value
	// IsLinked is set for a resource that an allowed tool has linked to, or uses as its view.
	IsLinked bool
}

// A Verdict says that a Subject is allowed, or why it is not.
type Verdict int

// The verdicts. The zero Verdict is a refusal.
const (
	Denied Verdict = iota
	// Unlinked is a resource that would be allowed if a tool linked to it.
	Unlinked
	NotReadOnly
	AppOnly
	NotAsPinned
	Allowed
)

// Decide returns the first refusal, or Allowed if there is none. It does not check AllowServers: the gate does, by limiting the routing.
func (rs Rules) Decide(s Subject) Verdict {
	if verdict := rs.DecideByName(s); verdict != Allowed {
		return verdict
	}
	for _, r := range rs {
		switch {
		case !r.ReadsDefinition(s.Kind):
		case r.Pin != nil && (s.Definition == nil || !r.Pin.Accepts(s.Kind, s.Definition)):
			return NotAsPinned
		case s.Definition == nil:
			return Denied
		case s.Kind == Tool && r.HideAppOnly && mcp.IsAppOnly(s.Definition):
			return AppOnly
		case s.Kind == Tool && r.ReadOnly && !mcp.IsReadOnly(s.Definition):
			return NotReadOnly
		}
	}
	return Allowed
}

// DecideByName is the part of Decide that needs no definition.
func (rs Rules) DecideByName(s Subject) Verdict {
	verdict := Allowed
	for _, r := range rs {
		allow, deny := r.Globs(s.Kind)
		switch {
		case allow == nil && len(deny) == 0 && !r.OnlyNamed:
		case len(s.Names) == 0, slices.ContainsFunc(s.Names, s.Kind.isAmbiguousName), slices.ContainsFunc(deny, s.IsDeniedBy):
			return Denied
		case allow == nil && !r.OnlyNamed, slices.ContainsFunc(allow, s.IsAllowedBy):
		case !r.OnlyNamed || s.Kind != Resource:
			return Denied
		case !s.IsLinked:
			verdict = Unlinked
		}
	}
	return verdict
}

// IsAllowedBy reports whether an allowlist glob matches. A tool, prompt or event is matched only by the name that the
// client uses, because two members may use the same name internally. A resource is matched by any of the URIs in Names.
func (s Subject) IsAllowedBy(glob string) bool {
	if s.Kind != Resource {
		return matchGlob(glob, s.Names[0])
	}
	return slices.ContainsFunc(s.Names, func(uri string) bool { return matchGlob(glob, uri) })
}

// IsDeniedBy reports whether a glob of a denylist matches any of the names.
func (s Subject) IsDeniedBy(glob string) bool {
	return slices.ContainsFunc(s.Names, func(name string) bool {
		return matchGlob(strings.ToLower(glob), strings.ToLower(name)) || s.Kind == Resource && matchURI(glob, name)
	})
}

// isAmbiguousName reports whether different servers might interpret a name differently, in which case a glob match cannot be trusted.
func (k Kind) isAmbiguousName(name string) bool {
	if k == Resource {
		if name = unescaped(name); hasDotSegment(name) {
			return true
		}
	}
	isControl := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }
	return name == "" || strings.ContainsFunc(name, isControl) || strings.TrimSpace(name) != name
}
