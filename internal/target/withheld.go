package target

import (
	"os"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/secret"
)

// This file decides which of this process's variables a stdio server, or a manifest's command, inherits.

// withhold sets l.Withheld, and registers the credentials in the inherited variables for redaction.
func (r Resolver) withhold(l *Leaf, s config.Settings) error {
	if !l.startsProcesses() {
		return nil
	}
	isWithheld := func(string) bool { return false }
	switch {
	case l.CleanEnv:
		isWithheld = func(name string) bool { return !isBasic(name) }
	case s.Entries != nil && config.Bridged(l.Command) == nil: // A bridge withholds variables from its servers by itself.
		r.Warn = func(string) {} // An unreadable file is not the one that defines this server.
		all, err := r.WithSnapshot()
		if err != nil {
			return err
		}
		credentials := all.snapshot.credentialVariables()
		isWithheld = func(name string) bool {
			return strings.HasPrefix(name, config.InputPrefix) || credentials[name] && !s.Mentions(name)
		}
	}
	const shortestInherited = 8 // A shorter inherited value is more likely a setting than a credential.
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case name == "" || child.IsOwnVariable(name) || slices.ContainsFunc(l.Env, func(set string) bool { return nameOfVariable(set) == name }):
		case isWithheld(name) || slices.Contains(l.Unset, name):
			l.Withheld = append(l.Withheld, name)
		case len(value) >= shortestInherited:
			r.Vault.Mask(secret.InSetting(name, value)...)
		}
	}
	slices.Sort(l.Withheld)
	return nil
}

// isBasic reports whether programs need a variable in order to run at all, or to reach the network.
func isBasic(name string) bool {
	const basics = " PATH HOME USER LOGNAME SHELL TERM TMPDIR TMP TEMP TZ LANG LANGUAGE " + groupsVariable +
		" HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE" +
		" XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME" +
		" SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT APPDATA LOCALAPPDATA USERPROFILE USERNAME HOMEDRIVE HOMEPATH" +
		" PROGRAMFILES PROGRAMDATA PROCESSOR_ARCHITECTURE "
	return strings.Contains(basics, " "+strings.ToUpper(name)+" ") || strings.HasPrefix(name, "LC_")
}
