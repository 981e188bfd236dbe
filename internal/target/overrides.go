package target

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/mcp"
)

// Overrides are what the user sets on top of a server's entry.
type Overrides struct {
	config.Settings
	HeaderFiles []string
	Login       auth.Settings
	Network     Network
}

// overlay applies top to base. Single values that top sets replace those of base, and lists are merged.
func overlay(top, base config.Settings) config.Settings {
	replaced := slices.Clone(top.Unset)
	for _, pair := range top.Env {
		name, _, _ := strings.Cut(pair, "=")
		replaced = append(replaced, name)
	}
	base.Env, base.Unset = slices.Concat(config.Without(base.Env, replaced), top.Env), slices.Concat(base.Unset, top.Unset)
	base.Headers, base.Secrets = slices.Concat(withoutHeaders(base.Headers, top.Headers), top.Headers), slices.Concat(base.Secrets, top.Secrets)
	base.Dir, base.Transport, base.Protocol = cmp.Or(top.Dir, base.Dir), cmp.Or(top.Transport, base.Transport), cmp.Or(top.Protocol, base.Protocol)
	base.CACert, base.Cert, base.CertKey = cmp.Or(top.CACert, base.CACert), cmp.Or(top.Cert, base.Cert), cmp.Or(top.CertKey, base.CertKey)
	base.ConnectTimeout, base.MaxMessage = cmp.Or(top.ConnectTimeout, base.ConnectTimeout), cmp.Or(top.MaxMessage, base.MaxMessage)
	base.AllowHTTP, base.CleanEnv = top.AllowHTTP || base.AllowHTTP, top.CleanEnv || base.CleanEnv
	base.EnvFiles, base.Sandbox = slices.Concat(base.EnvFiles, top.EnvFiles), top.Sandbox.Over(base.Sandbox)
	base.Terms, base.Caveats, base.Entries = top.Over(base.Terms), slices.Concat(base.Caveats, top.Caveats), slices.Concat(base.Entries, top.Entries)
	if top.HeaderCommand.Line != "" {
		base.HeaderCommand = top.HeaderCommand
	}
	base.HeaderCommand.Timeout = cmp.Or(top.HeaderCommand.Timeout, base.HeaderCommand.Timeout)
	for name, value := range top.OAuth.Members() {
		base.OAuth = base.OAuth.With(name.Text(), value)
	}
	return base
}

func withoutHeaders(headers, replacements []string) []string {
	nameOf := func(header string) string { return strings.ToLower(header[:strings.Index(header, ":")]) }
	return slices.DeleteFunc(slices.Clone(headers), func(header string) bool {
		return slices.ContainsFunc(replacements, func(other string) bool { return nameOf(other) == nameOf(header) })
	})
}

// asWritten returns the overrides in the form of a config entry, unexpanded: each header as "Name: value", and each variable as K=V.
func (o Overrides) asWritten() (given config.Settings, err error) {
	given = o.Settings
	lines, err := o.HeadersInFiles()
	if err != nil {
		return given, err
	}
	if given.Headers, err = parseHeaders(append(lines, o.Headers...)); err != nil {
		return given, fault.Usage.Wrap(err)
	}
	given.Env = slices.Clone(o.Env)
	for i, pair := range o.Env {
		switch name, _, hasValue := strings.Cut(pair, "="); {
		case name == "" || !hasValue && strings.ContainsAny(name, " :${}"):
			return given, fault.Usage.Errorf("--env takes NAME or NAME=VALUE") // The value is not quoted, since it may be a secret.
		case !hasValue:
			given.Env[i] = name + "=${" + name + "}"
		}
	}
	return given, nil
}

// HeadersInFiles returns the lines of the header files.
func (o Overrides) HeadersInFiles() (lines []string, err error) {
	for _, path := range o.HeaderFiles {
		more, err := textfile.ReadLines(path)
		if err != nil {
			return nil, fault.Usage.Errorf("--header-file: %w", err)
		}
		lines = append(lines, more...)
	}
	lines, err = parseHeaders(lines)
	return lines, fault.Usage.Wrap(err)
}

func parseHeaders(lines []string) (headers []string, _ error) {
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !ok || !mcp.IsToken(name) {
			return nil, errors.New("a header is not of the form 'Name: value'") // The value is not quoted, since it may be a secret.
		}
		headers = append(headers, name+": "+strings.TrimSpace(value))
	}
	return headers, nil
}

// expanded is like asWritten, but also expands variables and reads the env files.
func (o Overrides) expanded(vault config.Vault) (config.Settings, error) {
	given, err := o.asWritten()
	if err == nil {
		given.Connection, err = config.ExpandFlags(given.Connection, vault)
	}
	for _, path := range slices.Backward(o.EnvFiles) {
		env, unread := config.ReadEnvFile(path)
		if unread != nil {
			return given, fault.Usage.Errorf("--env-file: %w", unread)
		}
		given.Env = append(env, given.Env...)
	}
	return given, err
}
