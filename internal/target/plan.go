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

// A Plan combines a SERVER word, its config entry and the user's overrides. It is a tree, in which a group holds the plans of its members. A
// Plan is plain data, so a session can send it to its clients. It must not be modified once it is shared.
type Plan struct {
	// Leaf is the server. For a group or a session, it has only the name, the kind and the limits.
	Leaf
	config.Terms
	Members []*Plan `json:",omitzero"`
	// Failure is set if a member's entry cannot be used, and says why.
	Failure *fault.Failure `json:",omitzero"`
	// Version is a digest of a member's plan, excluding any members of its own.
	Version string `json:",omitzero"`
	// Held is set if the server runs in a session. The Leaf then has no command, address or credentials.
	Held *Held `json:",omitzero"`
	// Outdated is set if the plan no longer matches its entry, in more than its rules, and says why.
	Outdated string `json:",omitzero"`
	// Source is set if edits to the config files can change the plan.
	Source *Source `json:",omitzero"`
}

// A Source holds what is needed to resolve a plan again.
type Source struct {
	// ConfigFile, if set, is the only config file to read.
	ConfigFile string
	// Given is what the flags set on top of the entry.
	Given config.Settings
}

// IsSession reports whether the server is a background session.
func (p *Plan) IsSession() bool { return p.Kind == KindSession }

// IsGroup reports whether the plan is a group of servers.
func (p *Plan) IsGroup() bool { return p.Kind == KindGroup }

// IsKept reports whether the server stays running for later commands. A group is never kept itself, but its members inherit its Keep.
func (p *Plan) IsKept() bool {
	return p.Keep != nil && *p.Keep > 0 && !p.IsSession() && !p.IsGroup() && p.Held == nil
}

// IsSwitchedOff reports whether a tool is switched off in the host's config that defines the server.
func (p *Plan) IsSwitchedOff(tool string) bool {
	return p.HostRules.DecideByName(policy.Subject{Kind: policy.Tool, Names: []string{tool}}) != policy.Allowed
}

// Leaves returns the plan itself or, for a group, every usable server in it and in its nested groups.
func (p *Plan) Leaves() (leaves []*Plan) {
	if !p.IsGroup() && p.Failure == nil {
		return []*Plan{p}
	}
	for _, m := range p.Members {
		leaves = append(leaves, m.Leaves()...)
	}
	return leaves
}

// firstOutdated returns the plan itself or a plan within it that is outdated, or nil.
func (p *Plan) firstOutdated() *Plan {
	if p.Outdated != "" {
		return p
	}
	for _, m := range p.Members {
		if found := m.firstOutdated(); found != nil {
			return found
		}
	}
	return nil
}

// member returns the member with the given name, or nil. p may be nil.
func (p *Plan) member(name string) *Plan {
	if p == nil {
		return nil
	}
	if i := slices.IndexFunc(p.Members, func(m *Plan) bool { return m.Word == name }); i >= 0 {
		return p.Members[i]
	}
	return nil
}

// depth returns how many levels of groups the plan may have. For a session it is an estimate, since a session's plan is
// unknown until it is fetched.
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

// endsWithItsClient reports whether the server stops when its connection closes, so that its tasks end too.
func (p *Plan) endsWithItsClient() bool {
	return p.Kind != KindURL && !p.IsSession() && !p.IsKept() && p.Held == nil
}

func (p *Plan) check() error {
	if p.IsGroup() && p.MaxName != 0 && p.MaxName < group.ShortestMaxName {
		return fmt.Errorf("--max-name must be at least %d, to leave room for a digest", group.ShortestMaxName)
	}
	return p.Leaf.check()
}

// Identity returns a digest of everything that affects the server's answers, including the credentials. Journals store this digest, so the way
// it is computed must not change.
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
		folder, _ := os.Getwd() // Without a working directory, there are no project entries to include.
		parts = append(parts, cmp.Or(p.Source, new(Source)).ConfigFile, folder, strconv.Itoa(p.MaxName))
	}
	return home.Name(parts...)
}

// ruleText encodes a rule for a digest. Journals of format version 1 store a digest of the first element, so its encoding must not change.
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

// IdentityWithoutCredentials is like Identity, but omits credentials, which may be renewed during a job. Journals store this digest, so the list of names below
// must stay fixed and cannot be replaced by secret.IsCredential.
func (p *Plan) IdentityWithoutCredentials() string {
	isCredential := func(pair string) bool {
		name := strings.ToLower(pair[:max(strings.IndexAny(pair, ":="), 0)])
		return slices.ContainsFunc([]string{"auth", "token", "key", "secret", "pass", "cookie", "credential", "sig"},
			func(part string) bool { return strings.Contains(name, part) })
	}
	bare := *p
	bare.Headers, bare.Env = slices.DeleteFunc(slices.Clone(p.Headers), isCredential), slices.DeleteFunc(slices.Clone(p.Env), isCredential)
	return bare.Identity()
}

// IdentityWithoutCredentials returns the identity, without credentials, of a plan that has only this server and no rules.
func (l Leaf) IdentityWithoutCredentials() string {
	return (&Plan{Leaf: l}).IdentityWithoutCredentials()
}
