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
	opencodeVariables syntax = `\{((?:env|file):[^{}]+)\}`
)

// An expander fills in one entry, and remembers the first thing that went wrong.
type expander struct {
	file    *File
	syntax  syntax
	secrets *secret.Set
	err     error
}

// Expand fills in ${VAR} and ${VAR:-default} in a value given on the command line.
func Expand(text string, secrets *secret.Set) (string, error) {
	x := &expander{file: &File{}, syntax: bracedVariables, secrets: secrets}
	expanded := x.expand(text)
	return expanded, x.err
}

func (x *expander) fail(err error) { x.err = cmp.Or(x.err, err) }

// text takes numbers and booleans for the strings that they were meant as.
func (x *expander) text(value rawjson.Value) string { return x.expand(value.Or(nil).Display()) }

func (x *expander) expand(text string) string {
	if x.syntax == noVariables || !strings.ContainsAny(text, "${") {
		return text
	}
	pattern := regexp.MustCompile(string(x.syntax))
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		return x.lookUp(cmp.Or(pattern.FindStringSubmatch(match)[1:]...))
	})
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
	case "input":
		return x.input(name)
	case "file":
		return x.contents(name)
	default:
		return x.variable(strings.TrimPrefix(reference, "env:"), nil)
	}
}

func (x *expander) variable(name string, fallback *string) string {
	value, isSet := os.LookupEnv(name)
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
	for input := range x.file.document.Get("inputs").Elements() {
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
