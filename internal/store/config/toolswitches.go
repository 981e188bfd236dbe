package config

import (
	"slices"
	"strings"

	"mcpq/internal/policy"
	"mcpq/internal/wire/rawjson"
)

// This file finds the tools that a user has switched off in a host.

func hostsAllowKeys() []string {
	return []string{"enabled_tools", "includeTools", "allowedTools", "allowed_tools", "tools"}
}

func hostsDenyKeys() []string {
	return []string{"disabled_tools", "excludeTools", "disabledTools", "blockedTools", "blocked_tools"}
}

func hostsToolKeys() []string { return append(hostsAllowKeys(), hostsDenyKeys()...) }

// hostsToolRule reads the lists of exact names with which the hosts switch tools off.
func (e Entry) hostsToolRule() (rule policy.Rule) {
	for key, value := range e.raw.Members() {
		names := value.Strings()
		switch {
		case value.Kind() != rawjson.Array, slices.Contains(names, ""), slices.Contains(names, "*"):
		case key.Is("tools") && e.Host == own: // Other programs that write this format mean other things by it.
		case slices.ContainsFunc(hostsAllowKeys(), key.Is):
			rule.AllowTools = []string{}
			for _, name := range names {
				name, _, _ = strings.Cut(name, "(") // Gemini CLI allows arguments after the name.
				rule.AllowTools = append(rule.AllowTools, name)
			}
		case slices.ContainsFunc(hostsDenyKeys(), key.Is):
			rule.DenyTools = append(rule.DenyTools, names...)
		}
	}
	return rule
}

// hostRules returns rules that hide the tools that are disabled in the entry's host.
func (e Entry) hostRules() policy.Rules {
	var byGlobs policy.Rule
	prefix := PlainName(e.Name) + "_"
	for _, s := range e.switches() {
		for _, t := range s.tools {
			for _, glob := range globsAfter(prefix, t.glob) {
				byGlobs = switched(byGlobs, glob, t.isOn)
			}
		}
	}
	return slices.Concat(e.hostsToolRule().AsRules(), byGlobs.AsRules())
}

// A toolSwitch enables or disables the tools whose full names (SERVER_TOOL) match a glob. The last matching switch wins.
type toolSwitch struct {
	glob string
	isOn bool
}

func toolSwitchesIn(document rawjson.Value) (all []toolSwitch) {
	for glob, value := range document.Get("tools").Members() {
		all = append(all, toolSwitch{glob.Text(), string(value) != "false"})
	}
	for glob, value := range document.Get("permission").Members() {
		all = append(all, toolSwitch{glob.Text(), !value.Is("deny")})
	}
	return all
}

// switched returns rule with one more switch applied. A later glob cannot enable a tool that an earlier glob disabled, unless
// the two are identical or one of them is "*".
func switched(rule policy.Rule, glob string, isOn bool) policy.Rule {
	switch {
	case glob == "*" && isOn:
		return policy.Rule{}
	case glob == "*":
		return policy.Rule{AllowTools: []string{}}
	case !isOn:
		rule.DenyTools = append(rule.DenyTools, glob)
		return rule
	case rule.AllowTools != nil:
		rule.AllowTools = append(rule.AllowTools, glob)
	}
	rule.DenyTools = slices.DeleteFunc(rule.DenyTools, func(denied string) bool { return denied == glob })
	return rule
}

// globsAfter strips prefix from glob. It returns the globs that match a string s exactly when glob matches prefix+s.
func globsAfter(prefix, glob string) []string {
	rests := []string{glob}
	for i := range len(prefix) {
		var next []string
		for _, rest := range rests {
			afterStars := strings.TrimLeft(rest, "*")
			if afterStars != rest {
				next = append(next, "*"+afterStars)
			}
			if afterStars != "" && (afterStars[0] == '?' || afterStars[0] == prefix[i]) {
				next = append(next, afterStars[1:])
			}
		}
		slices.Sort(next)
		rests = slices.Compact(next)
	}
	return slices.DeleteFunc(rests, func(rest string) bool { return rest == "" })
}
