package target

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/servers/group"
	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// A Plan is a SERVER word, its config entry and the user's overrides, made into one. It is a tree: a group has the
// plans of its members. It is plain data, so a session can hand it to its clients, and is not modified once it is shared.
type Plan struct {
	// Leaf is the server. For a group or a session, it has only the name, the kind and the limits.
	Leaf
	config.Terms
	Members []*Plan `json:",omitzero"`
	// Failure is why a member's entry cannot be used, if that is so.
	Failure *fault.Failure `json:",omitzero"`
	// Version is a digest of a member, without its own members.
	Version string `json:",omitzero"`
	// Held is set if the server runs in a session. The Leaf then has no command, address or credentials.
	Held *Held `json:",omitzero"`
	// Source is set if edits to the config files can change the plan.
	Source *Source `json:",omitzero"`
}

// A Source has what it takes to make a plan again.
type Source struct {
	// ConfigFile, if set, is the one file to use.
	ConfigFile string
	// Given is what the flags set on top of the entry.
	Given config.Settings
}

// IsSession reports whether the server is a background session.
func (p *Plan) IsSession() bool { return p.Kind == KindSession }

// IsGroup reports whether the server is many.
func (p *Plan) IsGroup() bool { return p.Kind == KindGroup }

// IsKept reports whether the server is to be left running for later commands. A group is not: its members inherit its Keep.
func (p *Plan) IsKept() bool {
	return p.Keep != nil && *p.Keep > 0 && !p.IsSession() && !p.IsGroup() && p.Held == nil
}

// IsSwitchedOff reports whether the server's host hides a tool.
func (p *Plan) IsSwitchedOff(tool string) bool {
	return p.HostRules.DecideByName(policy.Subject{Kind: policy.Tool, Names: []string{tool}}) != policy.Allowed
}

// Leaves returns the plan, or for a group those of its members and theirs that can be used and are no groups.
func (p *Plan) Leaves() (leaves []*Plan) {
	if !p.IsGroup() && p.Failure == nil {
		return []*Plan{p}
	}
	for _, m := range p.Members {
		leaves = append(leaves, m.Leaves()...)
	}
	return leaves
}

// member returns the one with a name, or nil. The plan may be nil.
func (p *Plan) member(name string) *Plan {
	if p == nil {
		return nil
	}
	if i := slices.IndexFunc(p.Members, func(m *Plan) bool { return m.Word == name }); i >= 0 {
		return p.Members[i]
	}
	return nil
}

// depth is how many levels of groups the plan may have. What a session holds is not known until it is asked.
func (p *Plan) depth() (depth int) {
	const sessionsDepth = 2
	if p.IsSession() {
		return sessionsDepth
	}
	for _, m := range p.Members {
		depth = max(depth, m.depth())
	}
	if p.IsGroup() {
		depth++
	}
	return depth
}

func (p *Plan) prefix() string {
	if p.Prefix != nil {
		return *p.Prefix
	}
	return strings.TrimPrefix(p.Word, SessionPrefix)
}

// endsWithItsClient reports a server whose tasks cannot outlast the connection to it.
func (p *Plan) endsWithItsClient() bool {
	return p.Kind != KindURL && !p.IsSession() && !p.IsKept() && p.Held == nil
}

func (p *Plan) check() error {
	if p.IsGroup() && p.MaxName != 0 && p.MaxName < group.ShortestMaxName {
		return fmt.Errorf("--max-name must be at least %d, to leave room for a digest", group.ShortestMaxName)
	}
	return p.Leaf.check()
}

// Identity is a digest of all that decides what the server answers, and to whom. Journals hold one, so it cannot change.
func (p *Plan) Identity() string {
	fixed := anchored(p.Connection)
	parts := []string{
		fmt.Sprintf("%q", [][]string{fixed.Command, fixed.Env, fixed.Headers}),
		fixed.Dir, fixed.URL, fixed.Alias, fixed.Protocol, fixed.Cert, p.Login.Profile,
	}
	for _, rule := range p.Rules {
		parts = append(parts, ruleText(*rule)...)
	}
	parts = append(parts, p.Pins...)
	if p.Unset != nil || p.CleanEnv || p.HeaderCommand.Line != "" {
		parts = append(parts, digest([]any{p.Unset, p.CleanEnv, p.HeaderCommand.Line}))
	}
	if p.Sandbox != nil {
		parts = append(parts, digest(p.Sandbox))
	}
	if p.IsGroup() {
		folder, _ := os.Getwd() // Without a current folder, there is no project whose entries could be members.
		parts = append(parts, cmp.Or(p.Source, new(Source)).ConfigFile, folder, strconv.Itoa(p.MaxName))
	}
	return home.Name(parts...)
}

// ruleText spells a rule for a digest. Journals of format version 1 hold a digest of the first part, so that cannot change.
func ruleText(rule policy.Rule) []string {
	tools := struct {
		Allow, Deny []string
		ReadOnly    bool
	}{rule.AllowTools, rule.DenyTools, rule.ReadOnly}
	if tools.Allow != nil && len(tools.Allow) == 0 {
		tools.Allow = []string{""}
	}
	parts := []string{string(rawjson.Of(tools))}
	if rule.AllowTools, rule.DenyTools, rule.ReadOnly = nil, nil, false; rule.LimitsAnything() {
		parts = append(parts, string(rawjson.Of(rule)))
	}
	return parts
}

// Location is Identity without the credentials, which may be renewed in the course of a job.
// Journals hold one, so this list of names cannot follow secret.IsCredential.
func (p *Plan) Location() string {
	isCredential := func(pair string) bool {
		name := strings.ToLower(pair[:max(strings.IndexAny(pair, ":="), 0)])
		return slices.ContainsFunc([]string{"auth", "token", "key", "secret", "pass", "cookie", "credential", "sig"},
			func(part string) bool { return strings.Contains(name, part) })
	}
	bare := *p
	bare.Headers, bare.Env = slices.DeleteFunc(slices.Clone(p.Headers), isCredential), slices.DeleteFunc(slices.Clone(p.Env), isCredential)
	return bare.Identity()
}

// Location is that of a plan with just this server, and no rules.
func (l Leaf) Location() string { return (&Plan{Leaf: l}).Location() }
