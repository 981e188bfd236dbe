package published

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
)

// This file reads a snippet of a host's config file, or one of the user's existing entries.

// unfenced returns the contents of a Markdown code block, or the whole text if it has none. Line numbers are preserved for error messages.
func unfenced(origin string, text []byte) ([]byte, error) {
	fences := regexp.MustCompile("(?m)^[ \t]*(?:```|~~~).*$").FindAllIndex(text, 3)
	switch {
	case len(fences) == 0:
		return text, nil
	case len(fences) > 2:
		return nil, fmt.Errorf("%s has several code blocks; copy the one with the server, and give that", origin)
	case len(fences) == 1 && len(bytes.TrimSpace(text[fences[0][1]:])) == 0: // Only the closing fence was copied.
		return text[:fences[0][0]], nil
	case len(fences) == 2:
		text = text[:fences[1][0]]
	}
	return append(bytes.Repeat([]byte("\n"), bytes.Count(text[:fences[0][1]], []byte("\n"))), text[fences[0][1]:]...), nil
}

func (r *Reader) fromSnippet(origin string, text []byte) (config.Settings, error) {
	entries, err := config.ParseSnippet(origin, text)
	if err != nil {
		return config.Settings{}, err
	}
	var names []string
	for _, entry := range entries {
		if len(entries) == 1 || entry.Name == r.Name {
			return r.fromEntry(entry)
		}
		names = append(names, strconv.Quote(entry.Name))
	}
	if names == nil {
		return config.Settings{}, fmt.Errorf(`%s has no server: there is no "command" or "url" in it`, origin)
	}
	return config.Settings{}, fmt.Errorf("%s has several servers; to pick one, give its name as NAME: %s", origin, strings.Join(names, ", "))
}

func (r *Reader) fromEntry(entry config.Entry) (config.Settings, error) {
	s, err := entry.Translate(func(declared config.Input) (string, error) {
		input := Input{Name: declared.ID, Description: declared.Description, IsRequired: true, IsSecret: declared.IsPassword || secret.IsCredential(declared.ID)}
		if declared.Default != "" {
			input.Default = []string{config.Literal(declared.Default)}
		}
		return strings.Join(r.Inputs.get(input), ""), nil
	})
	r.fillSettings(s.Env, "=")
	r.fillSettings(s.Headers, ": ")
	return s, err
}

// fillSettings lets --set override any variable or header. It also asks for those whose value is a placeholder, such as <your-key>.
func (r *Reader) fillSettings(pairs []string, separator string) {
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, separator)
		scheme, isExample := config.Example(value)
		if _, isAskedFor := r.Inputs.values[name]; isAskedFor || !isExample && r.Inputs.given(name) == nil {
			continue
		}
		input := Input{Name: name, Description: "The example is " + value, IsSecret: secret.IsCredential(name) || strings.Contains(value, "${secret:")}
		if given := r.Inputs.given(name); given != nil {
			input.IsSecret = input.IsSecret || secret.InSetting(name, given[0]) != nil
			if strings.HasPrefix(given[0], scheme) {
				scheme = ""
			}
		}
		if values := r.Inputs.get(input); values != nil {
			pairs[i] = name + separator + config.Join(scheme, values[0])
		}
	}
}
