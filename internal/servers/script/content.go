package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"mcpq/internal/servers/local"
	"mcpq/internal/skill"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// sourceSpec says where the text of a resource, template or prompt comes from.
type sourceSpec struct {
	commandSpec
	Description string `json:"description"`
	Text        string `json:"text"`
	File        string `json:"file"`
}

type resourceSpec struct {
	sourceSpec
	Name     string `json:"name"`
	MIMEType string `json:"mimeType"`
}

type templateSpec struct {
	resourceSpec
	Arguments rawjson.Value `json:"arguments"`
}

type promptSpec struct {
	sourceSpec
	Arguments rawjson.Value `json:"arguments"`
	Output    string        `json:"output"`
}

type argumentSpec struct {
	Description string   `json:"description"`
	Required    bool     `json:"required"`
	Enum        []string `json:"enum"`
	Default     string   `json:"default"`
}

type source func(ctx context.Context, arguments rawjson.Value) ([]byte, error)

func (spec resourceSpec) about(uri string) local.About {
	return local.About{Name: cmp.Or(spec.Name, uri), Description: spec.Description, MIMEType: spec.MIMEType}
}

func (m *manifest) addResource(uri string, spec resourceSpec) error {
	read, err := m.source(spec.sourceSpec, nil)
	if spec.File != "" {
		m.files[uri] = m.runner.path(spec.File)
	}
	m.catalog.Resources = append(m.catalog.Resources, local.Resource{
		URI: uri, About: spec.about(uri),
		Read: func(ctx context.Context) ([]byte, error) { return read(ctx, rawjson.NewObject()) },
	})
	return err
}

func (m *manifest) addTemplate(uri string, spec templateSpec) error {
	pattern, err := uritemplate.New(uri)
	if err != nil {
		return fmt.Errorf("not a URI template: %w", err)
	}
	arguments, err := readArguments(spec.Arguments)
	if err != nil {
		return err
	}
	for _, name := range pattern.Varnames() {
		if !slices.ContainsFunc(arguments, func(a local.Argument) bool { return a.Name == name }) {
			arguments = append(arguments, local.Argument{Name: name})
		}
	}
	read, err := m.source(spec.sourceSpec, arguments)
	m.catalog.Templates = append(m.catalog.Templates, local.Template{
		URITemplate: uri, About: spec.about(uri), Pattern: pattern, Arguments: arguments, Read: read,
	})
	return err
}

func (m *manifest) addPrompt(name string, spec promptSpec) error {
	if spec.Output != "" && spec.Output != outputText && (spec.Output != outputMessages || spec.Text != "") {
		return errors.New(`"output" must be "text", or "messages" with a command or a file`)
	}
	arguments, err := readArguments(spec.Arguments)
	if err != nil {
		return err
	}
	read, err := m.source(spec.sourceSpec, arguments)
	m.catalog.Prompts = append(m.catalog.Prompts, local.Prompt{
		Name: name, Description: spec.Description, Arguments: arguments,
		Get: func(ctx context.Context, arguments rawjson.Value) (rawjson.Value, error) {
			text, err := read(ctx, arguments)
			if err != nil || spec.Output != outputMessages {
				return local.UserMessage(string(text)), err
			}
			if messages, _ := rawjson.Parse(text); messages.Kind() == rawjson.Array { // Invalid JSON fails this check too.
				return messages.OneLine(), nil
			}
			return nil, errors.New("the prompt's output is not a JSON array of messages")
		},
	})
	return err
}

func (m *manifest) addSkills(dirs rawjson.Value) error {
	for name := range dirs.Elements() {
		dir := m.runner.path(name.Text())
		m.skills[dir] = skill.Stamp(dir)
		folder, err := skill.Load(dir)
		if err == nil && slices.ContainsFunc(m.catalog.Resources, func(r local.Resource) bool { return r.URI == folder.URI }) {
			err = fmt.Errorf("another skill or resource already has the URI %s", folder.URI)
		}
		if err != nil {
			return textfile.At(name, fmt.Errorf("skill %s: %w", name, err))
		}
		m.catalog.AddSkill(folder)
	}
	return nil
}

func readArguments(section rawjson.Value) (arguments []local.Argument, err error) {
	err = eachEntry(section, "argument", func(name string, spec argumentSpec) error {
		arguments = append(arguments, local.Argument{
			Name: name, Description: spec.Description, Required: spec.Required, Choices: spec.Enum, Default: spec.Default,
		})
		return nil
	})
	if err != nil {
		err = errors.New(err.Error()) // Drop the position: the section is a copy, so it does not map to a line of the file.
	}
	return arguments, err
}

func (m *manifest) source(spec sourceSpec, arguments []local.Argument) (source, error) {
	names := make([]string, len(arguments))
	for i, argument := range arguments {
		names[i] = argument.Name
	}
	switch text, file, command := spec.Text != "", spec.File != "", spec.Command != nil; {
	case !command && (spec.Confirm != nil || spec.Stdin != nil || spec.OKExit != nil):
		return nil, errors.New(`"confirm", "stdin" and "okExit" need a "command"`)
	case text && !file && !command:
		pattern, err := parsePattern(spec.Text, names)
		return func(_ context.Context, given rawjson.Value) ([]byte, error) { return []byte(pattern.text(given)), nil }, err
	case file && !text && !command:
		return m.fileSource(spec.File, names)
	case command && !text && !file:
		c, err := m.runner.command(spec.commandSpec, names)
		return func(ctx context.Context, given rawjson.Value) ([]byte, error) { return c.run(ctx, given, nil) }, err
	default:
		return nil, errors.New(`needs exactly one of "text", "file" and "command"`)
	}
}

// fileSource returns a source that reads a file. If the path has placeholders, reads are confined to the folder named before the first one.
func (m *manifest) fileSource(path string, names []string) (source, error) {
	pattern, err := parsePattern(path, names)
	if err != nil {
		return nil, err
	}
	open := func(rawjson.Value) (*os.File, error) { return os.Open(m.runner.path(pattern.text(nil))) }
	if pattern.names() != nil {
		folder, _ := filepath.Split(pattern[0].literal)
		open = func(given rawjson.Value) (*os.File, error) {
			return os.OpenInRoot(m.runner.path(folder), strings.TrimPrefix(pattern.text(given), folder))
		}
	}
	return func(_ context.Context, given rawjson.Value) ([]byte, error) {
		file, err := open(given)
		if err != nil {
			return nil, local.ErrNotFound // Hide the real error, which could reveal what exists outside the folder.
		}
		defer file.Close()
		return textfile.ReadAll(file, "the file", m.runner.maxOutput)
	}, nil
}
