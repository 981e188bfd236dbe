package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/policy"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// This file rewrites any host's entry as one for mcpq's own file.

// An Input is a value that VS Code would ask for.
type Input struct {
	ID, Description, Default string
	IsPassword               bool
}

// A translation makes an expander rewrite each variable in mcpq's own syntax instead of expanding it.
type translation struct {
	input func(Input) (string, error)
}

// Translate returns the entry with its variables rewritten in mcpq's syntax. The input function supplies the replacement for
// each VS Code input, also in that syntax. Tools that are disabled in the entry's host become part of the result's rules.
func (e Entry) Translate(input func(Input) (string, error)) (Settings, error) {
	x := e.expander(nil)
	x.translation = &translation{input}
	s := Settings{Connection: e.connection(x), Caveats: e.caveats()}
	if x.readsDotEnv && !e.isSnippet && (x.loadDotEnv() != nil || x.dotEnv != nil) {
		s.Caveats = append(s.Caveats, fmt.Sprintf("%s gives server %q the variables of a .env file; pass that file with --env-file", e.Host, e.Name))
	}
	x.fail(e.readLimits(&s, x))
	x.fail(e.readOwnKeys(&s, x))
	if e.hasIdleRules() {
		rule, err := policy.Parse(e.raw, hostsToolKeys()...)
		s.Rules = rule.AsRules()
		x.fail(err)
	}
	s.Rules, s.EnvFiles = slices.Concat(s.Rules, e.hostRules()), e.envFiles(x)
	if e.isSnippet && s.EnvFiles != nil {
		x.fail(fmt.Errorf(`it would read %s; to allow that, remove "envFile" from the entry and pass the file with --env-file`, s.EnvFiles[0]))
	}
	if len(slices.DeleteFunc(slices.Clone(s.Rules), func(r *policy.Rule) bool { return r.AllowTools == nil })) > 1 {
		x.fail(errors.New("it has two lists of allowed tools, and an entry can have only one"))
	}
	if s.URL == "" && s.Alias == "" && (len(s.Command) == 0 || s.Command[0] == "") {
		x.fail(errors.New("its command or URL is empty"))
	}
	if x.err != nil {
		return s, fault.Usage.Errorf("server %q in %s: %w", e.Name, e.Path, x.err)
	}
	return s, nil
}

// translate is the counterpart of expandOr for a translation. The isSetting argument is true for the value of a variable or a header.
func (x *expander) translate(text string, isSetting bool) string {
	if x.syntax == noVariables {
		return Literal(text)
	}
	return Substitute(text, regexp.MustCompile(string(x.syntax)), func(match []string) string {
		reference := cmp.Or(match[1:]...)
		switch kind, name, _ := strings.Cut(reference, ":"); {
		case kind == escapedBrace:
			return Literal(kind)
		case (kind == "secret" || kind == "file") && x.file.isSnippet, kind == "secret" && x.file.Host != own && !x.file.named:
			x.fail(fmt.Errorf("it would read %s; to allow that, remove the reference from the entry and pass it with --env or -H", match[0]))
			return ""
		case kind == "input":
			return x.translateInput(name)
		case kind == "file":
			return "${file:" + x.filePath(name) + "}"
		case kind == "extensionPath", kind == "CLAUDE_PLUGIN_ROOT", strings.HasPrefix(kind, "workspace") && isPredefined(kind) && x.file.project != "":
			return x.literal(reference)
		case x.toleratesUnset && isSetting && name == "" && !isPredefined(reference):
			return "${" + reference + ":-}"
		default:
			return "${" + strings.TrimPrefix(reference, "env:") + "}"
		}
	})
}

// literal returns the current value of a variable as literal text. It is for variables whose value depends on the config file's location.
func (x *expander) literal(reference string) string {
	plain := *x
	plain.translation = nil
	return Literal(plain.lookUp(reference))
}

func (x *expander) translateInput(id string) string {
	declared := x.declaredInput(id)
	value, err := x.translation.input(Input{id, declared.Get("description").Text(), declared.Get("default").Text(), declared.Get("password").True()})
	x.fail(err)
	return value
}

// Masked returns the entry as it is written, with its credentials redacted.
func (e Entry) Masked() rawjson.Value {
	x := e.expander(nil)
	x.isDry = true
	var credentials secret.Set
	credentials.Add(secret.SpelledOut(e.connection(x).credentials())...)
	return credentials.RedactJSON(e.raw)
}

// Raw returns the entry as it is written.
func (e Entry) Raw() rawjson.Value { return e.raw }
