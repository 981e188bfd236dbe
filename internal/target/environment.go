package target

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/system/child"
)

// This file fingerprints a server's settings and environment. Two commands share a kept server only if their fingerprints match.

// isBookkeeping reports whether a variable is set automatically by a shell, a terminal or make, and so may differ from one command to the next.
func isBookkeeping(name string) bool {
	const (
		shells    = "_ SHLVL PWD OLDPWD PS1 PS2 PROMPT PROMPT_COMMAND"
		builds    = "MAKEFLAGS MFLAGS GNUMAKEFLAGS MAKELEVEL MAKEOVERRIDES MAKE_RESTARTS MAKE_TERMOUT MAKE_TERMERR"
		terminals = "TERM TERMCAP COLORTERM COLORFGBG COLUMNS LINES TTY GPG_TTY STY WINDOW WINDOWID TMUX TMUX_PANE SSH_TTY SSH_CLIENT SSH_CONNECTION " +
			"XDG_SESSION_ID XDG_VTNR VTE_VERSION SHELL_SESSION_ID LC_TERMINAL LC_TERMINAL_VERSION"
		prefixes = "TERM_ ITERM_ KITTY_ WEZTERM_ ALACRITTY_ GHOSTTY_ KONSOLE_ GNOME_TERMINAL_ ZELLIJ WT_ STARSHIP_"
	)
	return slices.Contains(strings.Fields(shells+" "+builds+" "+terminals), name) ||
		slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// KeptEnvironment returns the environment for a kept server: this process's variables, without those that shells, terminals and make set.
func KeptEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool { return isBookkeeping(nameOfVariable(pair)) })
}

func nameOfVariable(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}

// A Fingerprint maps a description of each of a server's inputs, such as "the headers", to a digest of that input.
type Fingerprint map[string]string

// Fingerprint returns digests of the settings and environment that the server would get from this process. The stored login is not included.
func (l *Leaf) Fingerprint() Fingerprint {
	c := anchored(l.Connection)
	f := Fingerprint{
		"the command or address": digest([]any{c.Command, c.URL, c.Alias}),
		"the headers":            digest([]any{c.Headers, c.HeaderCommand}),
		"the login options":      digest([]any{l.Login, l.SecretFromConfig}),
		"the connection options": digest([]any{c.Transport, c.CACert, c.Cert, c.CertKey, c.AllowHTTP, c.MaxMessage, l.Network}),
	}
	if l.Sandbox != nil {
		f["the sandbox"] = digest(l.Sandbox)
	}
	if l.Command != nil || c.HeaderCommand.Line != "" {
		folder, _ := os.Getwd() // Without a working directory, the folder is empty.
		f["the folder"] = digest(cmp.Or(c.Dir, c.HeaderCommand.Dir, folder))
	}
	for _, pair := range append(config.Without(KeptEnvironment(), l.Withheld), l.Env...) {
		if name := nameOfVariable(pair); l.isGiven(name) {
			f["the variable "+name] = digest(pair)
		}
	}
	return f
}

// isGiven reports whether a variable of this process reaches the server, its header command, or the connection to it.
func (l *Leaf) isGiven(name string) bool {
	switch {
	case l.startsProcesses(), l.HeaderCommand.Line != "":
		return !child.IsOwnVariable(name) && name != groupsVariable
	case l.Kind == KindURL:
		return strings.HasSuffix(strings.ToUpper(name), "_PROXY") || strings.HasPrefix(name, "SSL_CERT_") || name == extraCAsVariable
	default:
		return false
	}
}

// Digest returns a single digest of the whole fingerprint.
func (f Fingerprint) Digest() string { return digest(f) }

// Differences returns the sorted descriptions of the inputs that differ between two fingerprints.
func (f Fingerprint) Differences(other Fingerprint) (things []string) {
	all := maps.Clone(f)
	maps.Copy(all, other)
	for _, thing := range slices.Sorted(maps.Keys(all)) {
		if f[thing] != other[thing] {
			things = append(things, thing)
		}
	}
	return things
}
