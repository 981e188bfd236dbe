package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// A syntax is the pattern of a host's variables. Its first group that matches is the reference.
type syntax string

const (
	noVariables       syntax = ""
	bracedVariables   syntax = `\$\{([^{}]+)\}`
	shellVariables    syntax = `\$\{([^{}]+)\}|\$([A-Za-z_]\w*)`
	editorVariables   syntax = `\$\{((?:env|input|file):[^{}]+|workspaceFolder(?:Basename)?|userHome|pathSeparator|/)\}`
	mcporterVariables syntax = `\$\{([^{}]+)\}|^\$env:(\w+)$`
	opencodeVariables syntax = `\{((?:env|file):[^{}]+)\}`
)

// An expander fills in one entry, and remembers the first thing that went wrong.
type expander struct {
	file *File
	host
	secrets *secret.Set
	// dotEnv has the variables that are added to the environment's, each as K=V.
	dotEnv []string
	err    error
}

// Expand fills in ${VAR} and ${VAR:-default} in a value given on the command line.
func Expand(text string, secrets *secret.Set) (string, error) {
	x := &expander{file: &File{}, host: hostNamed(own), secrets: secrets}
	expanded := x.expand(text)
	return expanded, x.err
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

// text takes numbers and booleans for the strings that they were meant as.
func (x *expander) text(value rawjson.Value) string { return x.expand(value.Or(nil).Display()) }

// setting is text for the value of a variable or of a header.
func (x *expander) setting(value rawjson.Value) string {
	return x.expandOr(value.Or(nil).Display(), func(string) string { return "" })
}

// word is text for a command, an argument or a path.
func (x *expander) word(value rawjson.Value) string { return x.inHome(x.text(value)) }

func (x *expander) inHome(word string) string {
	if x.expandsTilde && (word == "~" || len(word) > 1 && word[0] == '~' && os.IsPathSeparator(word[1])) {
		return x.lookUp("userHome") + word[1:]
	}
	return word
}

func (x *expander) expand(text string) string {
	return x.expandOr(text, func(written string) string { return written })
}

// expandOr takes what unset returns for a variable that is not set, where the host tolerates one.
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
	return slices.Contains([]string{"workspaceFolder", "workspaceFolderBasename", "userHome", "pathSeparator", "/"}, reference)
}

func (x *expander) lookUp(reference string) string {
	if name, fallback, ok := strings.Cut(reference, ":-"); ok {
		return x.variable(strings.TrimPrefix(name, "env:"), &fallback)
	}
	switch kind, name, _ := strings.Cut(reference, ":"); kind {
	case "workspaceFolder":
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
	value, isSet := x.lookUpEnv(name)
	switch {
	case value == "" && fallback != nil:
		return *fallback
	case !isSet:
		x.fail(fmt.Errorf("the variable %s is not set", name))
	case !slices.Contains([]string{"HOME", "PWD", "PATH", "USER", "TMPDIR", "USERPROFILE", "APPDATA"}, name):
		x.secrets.Add(value)
	}
	return value
}

// input stands in for VS Code's prompt.
func (x *expander) input(id string) string {
	name := "MCPQ_INPUT_" + strings.ToUpper(regexp.MustCompile(`\W`).ReplaceAllString(id, "_"))
	for input := range x.file.settings()["inputs"].Elements() {
		if fallback := input.Get("default").Text(); input.Get("id").Is(id) && fallback != "" {
			return x.variable(name, &fallback)
		}
	}
	if _, isSet := os.LookupEnv(name); !isSet {
		x.fail(fmt.Errorf("${input:%s} has no value; set %s", id, name))
	}
	return x.variable(name, nil)
}

func (x *expander) contents(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(x.lookUp("userHome"), rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(x.file.Path), path)
	}
	value, err := textfile.ReadLine(path)
	x.fail(err)
	x.secrets.Add(value)
	return value
}
