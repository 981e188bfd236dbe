package config

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/wire/secret"
)

// This file fills in ${secret:NAME}, and finds the credentials that an entry holds or refers to.

// A Vault provides the user's secrets, and collects the credentials to redact from messages.
type Vault interface {
	// Placeholder returns the text that stands for a secret until its value is needed, and Reveal that value.
	Placeholder(name string) (string, error)
	Reveal(placeholder string) (string, error)
	Mask(credentials ...string)
}

// secret expands ${secret:NAME}. That is an error in a host's file unless the user named the file, because the user may not
// have written it, and the host would interpret the reference differently.
func (x *expander) secret(name string) string {
	if x.isDry {
		return ""
	}
	if x.syntax != ownVariables && !x.file.named {
		x.fail(fmt.Errorf(`${secret:%s} works only in mcpq's own file, and in one that is given with --config`, name))
		return ""
	}
	text, err := x.vault.Placeholder(name)
	switch {
	case err != nil:
	case x.defersSecrets:
		x.placeholders = append(x.placeholders, text)
	default:
		text, err = x.vault.Reveal(text)
	}
	x.fail(err)
	return text
}

// withOwnForms adds ${secret:NAME} and $${ to a host's syntax, for a file that the user has named.
func (s syntax) withOwnForms() syntax {
	if s == noVariables {
		return `\$\{(secret:[^{}]+)\}`
	}
	return `\$(\$\{)|\$\{(secret:[^{}]+)\}|` + s
}

// credentials returns the values that are recognizable as credentials from their context, such as the name of a header or a flag.
func (c Connection) credentials() []string {
	found := slices.Concat(secret.InWords(c.Command), secret.InText(c.URL), secret.InShellCommand(c.HeaderCommand.Line), []string{c.OAuth.Get("clientSecret").Text()})
	for _, pair := range slices.Concat(c.Headers, c.Env) {
		if i := strings.IndexAny(pair, ":="); i > 0 {
			found = append(found, secret.InSetting(pair[:i], pair[i+1:])...)
		}
	}
	for _, header := range c.Headers {
		if _, value, _ := strings.Cut(header, ": "); secret.LooksLikeKey(value) {
			found = append(found, value)
		}
	}
	return found
}

type variable struct{ name, value string }

// isCredentialIn reports whether the variable holds a credential, judging by its name and by where its value appears in c.
func (v variable) isCredentialIn(c Connection, credentials []string) bool {
	const shortestPart = 6
	hasIt := func(text string) bool {
		return text == v.value || len(v.value) >= shortestPart && strings.Contains(text, v.value)
	}
	return v.value != "" && (secret.IsCredential(v.name) || slices.ContainsFunc(credentials, hasIt) && !isPredefinedPath(v.name) ||
		secret.LooksLikeKey(v.value) && slices.ContainsFunc(append([]string{c.URL}, c.Headers...), hasIt))
}

// isPredefinedPath reports whether name is a standard variable such as HOME. Its value may be part of the path to a key file, but is no secret.
func isPredefinedPath(name string) bool {
	return slices.Contains([]string{"HOME", "PWD", "USER", "TMPDIR", "USERPROFILE", "APPDATA"}, name) || strings.HasPrefix(name, "XDG_")
}

// mask registers the credentials in c, and the variables that supplied them, with the vault for redaction.
func (x *expander) mask(c Connection) {
	credentials := c.credentials()
	x.vault.Mask(credentials...)
	for _, v := range x.used {
		if v.isCredentialIn(c, credentials) {
			x.vault.Mask(v.value)
		}
	}
}

// MaskCredentials registers the connection's credentials with a vault for redaction.
func (c Connection) MaskCredentials(vault Vault) { vault.Mask(c.credentials()...) }

// SpellsOutCredential reports whether an unexpanded connection has a literal credential, rather than a reference to a variable or a secret.
func (c Connection) SpellsOutCredential() bool {
	return slices.ContainsFunc(secret.SpelledOut(c.credentials()), func(value string) bool { return !isExample(value) })
}

// CredentialVariables returns the names of the variables from which the entry takes credentials. It reads no files or secrets.
// It returns nil for an entry that runs mcpq's own bridge, since such an entry only passes the variables on.
func (e Entry) CredentialVariables() []string {
	return e.variables(func(v variable, c Connection) bool {
		return v.isCredentialIn(c, c.credentials()) || secret.InText(v.value) != nil
	})
}

// Variables returns the names of the variables that the entry uses and that are set, except standard ones such as HOME and PATH.
func (e Entry) Variables() []string {
	return e.variables(func(v variable, _ Connection) bool { return !isPredefinedPath(v.name) && v.name != "PATH" })
}

func (e Entry) variables(isWanted func(variable, Connection) bool) (names []string) {
	mayHaveSome := slices.ContainsFunc([]string{"$", "env:", "env_", "TokenEnv"}, func(mark string) bool { return bytes.Contains(e.raw, []byte(mark)) })
	if !mayHaveSome || e.Untrusted || e.bridged() != nil {
		return nil
	}
	x := e.expander(nil)
	x.isDry = true
	c := e.connection(x)
	for _, v := range append(x.used, variablesInShell(c.HeaderCommand.Line)...) {
		if isWanted(v, c) {
			names = append(names, v.name)
		}
	}
	return names
}

// variablesInShell returns the variables that a line for a shell names, if they are set.
func variablesInShell(line string) (found []variable) {
	if line == "" {
		return nil
	}
	for _, match := range regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(line, -1) {
		if value := os.Getenv(match[1]); value != "" {
			found = append(found, variable{match[1], value})
		}
	}
	return found
}

// Mentions reports whether a variable's name appears in any of the entries that the settings were built from.
func (s Settings) Mentions(name string) bool {
	isOther := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return slices.ContainsFunc(s.Entries, func(e Entry) bool {
		return bytes.Contains(e.raw, []byte(name)) && slices.Contains(strings.FieldsFunc(string(e.raw), isOther), name)
	})
}

// SecretReference returns the text by which an entry refers to a secret.
func SecretReference(name string) string { return "${secret:" + name + "}" }

// Expands returns the names of the variables that the file's host would expand in one word of a command.
func (f *File) Expands(word string) (names []string) {
	if s := hostNamed(f.Host).syntax; s != noVariables {
		for _, match := range regexp.MustCompile(string(s)).FindAllStringSubmatch(word, -1) {
			names = append(names, cmp.Or(match[1:]...))
		}
	}
	return names
}
