package published

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
)

// This file reads the manifest.json of a bundle.

type manifest struct {
	Server struct {
		Type       string `json:"type"`
		EntryPoint string `json:"entry_point"`
		Config     struct {
			launch
			Overrides map[string]launch `json:"platform_overrides"`
		} `json:"mcp_config"`
	} `json:"server"`
	Options       rawjson.Value `json:"user_config"`
	Compatibility struct {
		Platforms []string `json:"platforms"`
	} `json:"compatibility"`
}

type launch struct {
	Command string        `json:"command"`
	Args    []string      `json:"args"`
	Env     rawjson.Value `json:"env"`
}

func isManifest(document rawjson.Value) bool {
	return document.Get("manifest_version") != nil || document.Get("dxt_version") != nil || document.Get("server", "mcp_config") != nil
}

// fromManifest builds an entry from a bundle's manifest. The folder is where the bundle is, or will be, unpacked.
func (r *Reader) fromManifest(origin string, document rawjson.Value, folder string) (s config.Settings, err error) {
	var m manifest
	if err := json.Unmarshal(document, &m); err != nil {
		return s, fmt.Errorf("the manifest of %s is not valid: %w", origin, err)
	}
	l, err := m.launch()
	if err != nil {
		return s, fmt.Errorf("%s %w", origin, err)
	}
	v := bundleVariables{folder: folder, options: map[string][]string{}}
	for key, option := range m.Options.Members() {
		v.options["user_config."+key.Text()] = r.Inputs.get(v.input(key.Text(), option))
	}
	s.Dir, s.CleanEnv = config.Literal(folder), true
	command, isWhole := v.fill(l.Command)
	if !isWhole && r.Inputs.missing == nil {
		return s, fmt.Errorf("%s needs an input for its command, %s; give it with --set", origin, Visible(l.Command))
	}
	if strings.ContainsAny(command, `/\`) && filepath.IsLocal(command) && !strings.HasPrefix(command, "${") {
		command = filepath.Join(s.Dir, command)
	}
	s.Command = append([]string{command}, v.words(l.Args)...)
	for name, template := range l.Env.Members() {
		if !isVariableName(name.Text()) {
			return s, fmt.Errorf("%s: %s cannot be the name of a variable", origin, Visible(string(name)))
		}
		if value, isWhole := v.fill(template.Display()); isWhole {
			s.Env = append(s.Env, name.Text()+"="+value)
		}
	}
	if r.Bundle != nil {
		r.Bundle.programs = []string{m.Server.EntryPoint, strings.TrimPrefix(strings.TrimPrefix(l.Command, "${__dirname}"), "/")}
	}
	return s, nil
}

// launch returns the command for this system.
func (m manifest) launch() (launch, error) {
	platform := strings.Replace(runtime.GOOS, "windows", "win32", 1)
	if all := m.Compatibility.Platforms; all != nil && !slices.Contains(all, platform) {
		return launch{}, fmt.Errorf("runs only on %s, and this system is %s", Visible(strings.Join(all, ", ")), platform)
	}
	l, override := m.Server.Config.launch, m.Server.Config.Overrides[platform]
	if l.Command, l.Env = cmp.Or(override.Command, l.Command), override.Env.Or(l.Env); override.Args != nil {
		l.Args = override.Args
	}
	if l.Command == "" && m.Server.Type == "uv" && filepath.IsLocal(m.Server.EntryPoint) {
		l.Command, l.Args = "uv", []string{"run", "--directory", "${__dirname}", "${__dirname}/" + m.Server.EntryPoint}
	}
	if l.Command == "" {
		return l, errors.New("has no command in its manifest")
	}
	return l, nil
}

// bundleVariables holds the variables that a manifest may use. Any other ${...} is kept as literal text.
type bundleVariables struct {
	folder  string
	options map[string][]string
}

func (v bundleVariables) input(name string, option rawjson.Value) Input {
	formats := map[string]Format{"number": Number, "boolean": Boolean, "directory": Path, "file": Path}
	input := Input{
		Name: name, Description: option.Get("description").Or(option.Get("title")).Text(), Format: formats[option.Get("type").Text()],
		IsRequired: option.Get("required").True(), IsSecret: option.Get("sensitive").True(), IsRepeated: option.Get("multiple").True(),
	}
	if bound := option.Get("min"); bound.Present() {
		input.Min = new(bound.Float())
	}
	if bound := option.Get("max"); bound.Present() {
		input.Max = new(bound.Float())
	}
	defaults := option.Get("default")
	if defaults.Present() && defaults.Kind() != rawjson.Array {
		defaults = rawjson.ArrayOf(defaults)
	}
	for value := range defaults.Elements() {
		// fill fails only for a user_config option without a value, and none is defined here.
		filled, _ := bundleVariables{folder: v.folder}.fill(value.Display())
		input.Default = append(input.Default, filled)
	}
	return input
}

// fill substitutes the variables in a text. isWhole is false if the text refers to an input that has no value.
func (v bundleVariables) fill(text string) (_ string, isWhole bool) {
	isWhole = true
	return config.Substitute(text, regexp.MustCompile(`\$\{([^{}]+)\}`), func(match []string) string {
		userHome, _ := os.UserHomeDir() // Without a home folder, these variables have no meaningful value.
		switch values, isOption := v.options[match[1]]; {
		case isOption:
			isWhole = isWhole && values != nil
			return strings.Join(values, string(filepath.ListSeparator))
		case match[1] == "__dirname":
			return config.Literal(v.folder)
		case match[1] == "pathSeparator", match[1] == "/":
			return string(filepath.Separator)
		case match[1] == "HOME":
			return config.Literal(userHome)
		case match[1] == "DESKTOP", match[1] == "DOCUMENTS", match[1] == "DOWNLOADS":
			return config.Literal(filepath.Join(userHome, "D"+strings.ToLower(match[1][1:])))
		default:
			return config.Literal(match[0])
		}
	}), isWhole
}

// words expands a manifest's argument templates. An argument that is just one input becomes one word per value.
// An argument whose input has no value is omitted, along with the flag before it if the argument is just that input.
func (v bundleVariables) words(templates []string) (words []string) {
	for i, template := range templates {
		values, isOption := v.options[strings.TrimSuffix(strings.TrimPrefix(template, "${"), "}")]
		isOption = isOption && strings.HasPrefix(template, "${")
		switch word, isWhole := v.fill(template); {
		case isOption && isWhole:
			words = append(words, values...)
		case isWhole:
			words = append(words, word)
		case isOption && i > 0 && regexp.MustCompile(`^--?[\w-]+$`).MatchString(templates[i-1]):
			words = words[:len(words)-1]
		}
	}
	return words
}
