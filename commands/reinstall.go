package commands

import (
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/store/config"
	"mcpq/internal/target"
	"mcpq/output"
)

// This file decides what becomes of an installed entry when "config install" runs again.

// checkSameServer refuses to replace an installed entry with one for another server. A group may replace another group.
func checkSameServer(file *config.HostFile, name string, bridge *target.Bridge) error {
	serverOf := func(words []string) []string {
		line := installedLine(words)
		if len(line.positionals) > 0 && strings.HasPrefix(line.positionals[0], target.GroupPrefix) {
			return []string{target.GroupPrefix}
		}
		return slices.Concat(line.positionals, line.tail)
	}
	if installed := file.BridgeWords(name); installed != nil && !slices.Equal(serverOf(installed), serverOf(bridge.Argv[2:])) {
		return fault.Usage.Errorf("%s has an entry %q for another server; choose another name with --name, or replace that entry with --name %[2]s", file.Path, name)
	}
	return nil
}

// allowedServers returns the members that the entry will be limited to, or nil. Without the flag, it keeps the list that it was installed with.
func (o *installOptions) allowedServers(installed []string) (members []string) {
	if o.Rule.AllowServers != nil {
		return o.Rule.AllowServers
	}
	for _, list := range installedLine(installed).values("allow-server") {
		members = append(members, strings.Split(list, ",")...)
	}
	return members
}

// installedLine parses the words of an installed entry that follow serve-stdio.
func installedLine(words []string) commandLine {
	line, _ := scan(serveStdioCommand(&env{streams: new(output.Streams)}), words) // A flag that this version does not know is not one of its restrictions.
	return line
}

// restrictionsToKeep returns the rule, pin and sandbox flags of the entry that is already installed, so that installing again
// does not drop them. A flag on this command line replaces the old one, except that --deny-* values accumulate.
func restrictionsToKeep(e *env, installed []string) (words []string) {
	old := installedLine(installed)
	for _, toggle := range []string{policy.ReadOnlyFlag, "sandbox", "allow-net"} {
		if old.has(toggle) && e.line.values(toggle) == nil {
			words = append(words, "--"+toggle)
		}
	}
	flags := []string{"pin", "allow-read", "allow-write"}
	for _, field := range new(policy.Rule).Fields() {
		flags = append(flags, field.Flag)
	}
	for _, flag := range flags {
		for _, value := range old.values(flag) {
			if given := e.line.values(flag); given == nil || strings.HasPrefix(flag, "deny-") && !slices.Contains(given, value) {
				words = append(words, "--"+flag, value)
			}
		}
	}
	return words
}
