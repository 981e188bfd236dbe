package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// A syntax is a regular expression for a host's variable references. The first non-empty group of a match is the reference.
type syntax string

const (
	noVariables       syntax = ""
	ownVariables      syntax = `\$(\$\{)|\$\{([^{}]+)\}`
	bracedVariables   syntax = `\$\{([^{}]+)\}`
	shellVariables    syntax = `\$\{([^{}]+)\}|\$([A-Za-z_]\w*)`
	editorVariables   syntax = `\$\{((?:env|input|file):[^{}]+|workspaceFolder(?:Basename)?|userHome|pathSeparator|/)\}`
	mcporterVariables syntax = `\$\{([^{}]+)\}|^\$env:(\w+)$`
	opencodeVariables syntax = `\{((?:env|file):[^{}]+)\}`
)

// escapedBrace is the reference that the escape $${ matches. It expands to a literal ${.
const escapedBrace = "${"

// ErrNotSet is wrapped by the error for an entry that needs a variable or an input that is not set.
var ErrNotSet = errors.New("is not set")

// An expander expands the variables and secrets of one entry, and remembers the first error.
type expander struct {
	file *File
	host
	vault Vault
	// isDry prevents reading files and secrets.
	isDry       bool
	translation *translation
	// defersSecrets makes a secret expand to its placeholder rather than its value. Each such placeholder is added to placeholders.
	defersSecrets bool
	placeholders  []string
	// used lists the variables that were expanded.
	used []variable
	// dotEnv holds the variables from a .env file that supplement the environment, each as K=V.
	dotEnv []string
	err    error
}

// Expand fills in the variables and secrets in a value given on the command line.
func Expand(text string, vault Vault) (string, error) {
	x := &expander{file: &File{}, host: hostNamed(own), vault: vault}
	expanded := x.expand(text)
	x.mask(Connection{})
	return expanded, x.err
}

// ExpandFlags fills in the headers and variables that the command line gives.
func ExpandFlags(given Connection, vault Vault) (Connection, error) {
	x := &expander{file: &File{}, host: hostNamed(own), vault: vault, defersSecrets: true}
	expandEach := func(flag, separator string, pairs []string) (expanded []string) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, separator)
			hadFailed := x.err != nil
			if value = x.expand(value); x.err != nil && !hadFailed {
				x.err = fault.Usage.Errorf("%s %s: %w", flag, name, x.err)
			}
			expanded = append(expanded, name+separator+value)
		}
		return expanded
	}
	given.Headers, given.Env = expandEach("header", ": ", given.Headers), expandEach("--env", "=", given.Env)
	for i, header := range given.Headers {
		name, value, _ := strings.Cut(header, ": ")
		given.Headers[i] = name + ": " + strings.TrimSpace(value)
	}
	given.Secrets = x.placeholders
	x.mask(given)
	return given, x.err
}

// withDeferredSecrets calls expand with secrets deferred: they become placeholders, to be filled in when the server is started or sent a request.
func withDeferredSecrets[T any](x *expander, expand func() T) T {
	x.defersSecrets = true
	defer func() { x.defersSecrets = false }()
	return expand()
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

// text expands the variables in a value. It converts a number or a boolean to a string.
func (x *expander) text(value rawjson.Value) string { return x.expand(value.Or(nil).Display()) }

// setting is like text, for the value of an environment variable or a header. If the host tolerates unset variables, they expand to "".
func (x *expander) setting(value rawjson.Value) string {
	if x.translation != nil {
		return x.translate(value.Or(nil).Display(), true)
	}
	return x.expandOr(value.Or(nil).Display(), func(string) string { return "" })
}

// word is like text, for a command, an argument or a path. It also expands a leading ~ if the host does.
func (x *expander) word(value rawjson.Value) string { return x.inHome(x.text(value)) }

func (x *expander) inHome(word string) string {
	if x.expandsTilde && (word == "~" || len(word) > 1 && word[0] == '~' && os.IsPathSeparator(word[1])) {
		if x.translation != nil {
			return "${userHome}" + word[1:]
		}
		return x.lookUp("userHome") + word[1:]
	}
	return word
}

func (x *expander) expand(text string) string {
	if x.translation != nil {
		return x.translate(text, false)
	}
	return x.expandOr(text, func(written string) string { return written })
}

// expandOr expands the variables in text. If the host tolerates unset variables, each of those is replaced by what unset returns.
func (x *expander) expandOr(text string, unset func(written string) string) string {
	if x.syntax == noVariables || !strings.ContainsAny(text, "${") {
		return text
	}
	pattern := regexp.MustCompile(string(x.syntax))
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		reference := cmp.Or(pattern.FindStringSubmatch(match)[1:]...)
		if _, isSet := x.lookUpEnv(reference); x.toleratesUnset && !isSet && !strings.Contains(reference, ":") && !isPredefined(reference) {
			return unset(match)
		}
		return x.lookUp(reference)
	})
}

func isPredefined(reference string) bool {
	return slices.Contains([]string{"extensionPath", "workspacePath", "workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator", "/"}, reference)
}

func (x *expander) lookUp(reference string) string {
	if name, isSecret := strings.CutPrefix(reference, "secret:"); isSecret {
		return x.secret(name)
	}
	if name, fallback, ok := strings.Cut(reference, ":-"); ok {
		return x.variable(strings.TrimPrefix(name, "env:"), &fallback)
	}
	switch kind, name, _ := strings.Cut(reference, ":"); kind {
	case escapedBrace:
		return kind
	case "extensionPath":
		return filepath.Dir(x.file.Path)
	case "workspaceFolder", "workspacePath":
		return x.file.workspace
	case "workspaceFolderBasename":
		return filepath.Base(x.file.workspace)
	case "userHome":
		dir, err := os.UserHomeDir()
		x.fail(err)
		return dir
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "CLAUDE_PLUGIN_ROOT":
		return x.variable(kind, new(filepath.Dir(x.file.Path)))
	case "input":
		return x.input(name)
	case "file":
		return x.contents(name)
	default:
		return x.variable(strings.TrimPrefix(reference, "env:"), nil)
	}
}

func (x *expander) variable(name string, fallback *string) string {
	if x.translation != nil && fallback != nil {
		return "${" + name + ":-" + *fallback + "}"
	} else if x.translation != nil {
		return "${" + name + "}"
	}
	value, isSet := x.lookUpEnv(name)
	switch {
	case value == "" && fallback != nil:
		return *fallback
	case !isSet:
		x.fail(fmt.Errorf("the variable %s %w", name, ErrNotSet))
	default:
		x.used = append(x.used, variable{name, value})
	}
	return value
}

// InputPrefix is the prefix of the environment variables that supply the values for which VS Code would prompt (${input:ID}).
const InputPrefix = "MCPQ_INPUT_"

func (x *expander) input(id string) string {
	name := InputPrefix + strings.ToUpper(regexp.MustCompile(`\W`).ReplaceAllString(id, "_"))
	declared := x.declaredInput(id)
	value, isSet := os.LookupEnv(name)
	if declared.Get("password").True() && !x.isDry {
		x.vault.Mask(value)
	}
	if fallback := declared.Get("default").Text(); fallback != "" {
		return x.variable(name, &fallback)
	}
	if !isSet {
		x.fail(fmt.Errorf("${input:%s} %w; set %s", id, ErrNotSet, name))
	}
	return x.variable(name, nil)
}

func (x *expander) contents(path string) string {
	if x.isDry {
		return ""
	}
	value, err := textfile.ReadLine(x.filePath(path))
	x.fail(err)
	x.vault.Mask(value)
	return value
}

func (x *expander) filePath(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(x.lookUp("userHome"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(x.file.Path), path)
}

func (x *expander) declaredInput(id string) (declared rawjson.Value) {
	for input := range x.file.settings()["inputs"].Elements() {
		if input.Get("id").Is(id) {
			declared = input
		}
	}
	return declared
}
