// Package script serves the commands in a manifest as tools, resources and prompts. It parses the manifest,
// reloads it after edits and runs the commands. The protocol is implemented by package local.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"mcpq/internal/base/units"
	"mcpq/internal/servers/local"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// The limits that a manifest has unless it sets its own.
const (
	defaultMaxOutput      = 16 << 20
	defaultMaxConcurrency = 16
	defaultMaxTasks       = 256
	defaultTaskLifetime   = time.Hour
	defaultAnswerTimeout  = 5 * time.Minute
)

type manifestSpec struct {
	Schema         string        `json:"$schema"`
	Name           string        `json:"name"`
	Version        string        `json:"version"`
	Instructions   string        `json:"instructions"`
	MaxOutput      size          `json:"maxOutput"`
	MaxConcurrency uint16        `json:"maxConcurrency"`
	MaxTasks       uint16        `json:"maxTasks"`
	TaskLifetime   duration      `json:"taskLifetime"`
	AnswerTimeout  duration      `json:"answerTimeout"`
	Tools          rawjson.Value `json:"tools"`
	Resources      rawjson.Value `json:"resources"`
	Templates      rawjson.Value `json:"templates"`
	Prompts        rawjson.Value `json:"prompts"`
	Skills         []string      `json:"skills"`
}

type size int

func (size) Shape() string { return `a size such as "16MiB"` }

func (s *size) UnmarshalJSON(text []byte) error {
	n, err := units.ParseSize(rawjson.Value(text).Display())
	*s = size(n)
	return err
}

type duration time.Duration

func (duration) Shape() string { return `a duration such as "30s"` }

func (d *duration) UnmarshalJSON(text []byte) error {
	parsed, err := units.ParseDuration(rawjson.Value(text).Display())
	*d = duration(parsed)
	return err
}

// A manifest is one loaded version of the manifest file.
type manifest struct {
	catalog *local.Catalog
	runner  *runner
	// files maps the URI of each file-backed resource to the file's path.
	files map[string]string
	// skills maps each skill's folder to its skill.Stamp when it was loaded, to detect edits.
	skills map[string]string
}

// load reads a manifest. The base runner holds the state that is shared across reloads.
func load(path string, base runner) (*manifest, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text, base)
}

func parse(path string, text []byte, base runner) (*manifest, error) {
	root, err := textfile.JSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if base.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	m := &manifest{runner: &base, files: map[string]string{}, skills: map[string]string{}}
	if err := m.read(root, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))); err != nil {
		return nil, textfile.Locate(path, text, root, err)
	}
	return m, nil
}

func (m *manifest) read(root rawjson.Value, fileName string) error {
	var spec manifestSpec
	if err := textfile.DecodeFields(root, &spec); err != nil {
		return err
	}
	m.runner.maxOutput = cmp.Or(int(spec.MaxOutput), defaultMaxOutput)
	m.runner.maxConcurrency = cmp.Or(int(spec.MaxConcurrency), defaultMaxConcurrency)
	m.runner.answerTimeout = cmp.Or(time.Duration(spec.AnswerTimeout), defaultAnswerTimeout)
	m.catalog = &local.Catalog{
		Asks: true,
		Name: cmp.Or(spec.Name, fileName), Version: cmp.Or(spec.Version, "0"), Instructions: spec.Instructions,
		MaxTasks:     cmp.Or(int(spec.MaxTasks), defaultMaxTasks),
		TaskLifetime: cmp.Or(time.Duration(spec.TaskLifetime), defaultTaskLifetime),
	}
	return cmp.Or(
		eachEntry(root.Get("tools"), "tool", m.addTool),
		eachEntry(root.Get("resources"), "resource", m.addResource),
		eachEntry(root.Get("templates"), "template", m.addTemplate),
		eachEntry(root.Get("prompts"), "prompt", m.addPrompt),
		m.addSkills(root.Get("skills")),
	)
}

// eachEntry decodes and adds the members of a section, in the manifest's order.
func eachEntry[Spec any](section rawjson.Value, kind string, add func(name string, spec Spec) error) error {
	if section.Present() && section.Kind() != rawjson.Object {
		return textfile.At(section, fmt.Errorf("%ss must be an object, keyed by name", kind))
	}
	seen := map[string]bool{}
	for key, entry := range section.Members() {
		var spec Spec
		name, err := key.Text(), textfile.DecodeFields(entry, &spec)
		if seen[name] {
			err = errors.New("is defined twice")
		}
		if seen[name] = true; err == nil {
			err = add(name, spec)
		}
		if err != nil {
			return fmt.Errorf("%s %q: %w", kind, name, textfile.At(key, err))
		}
	}
	return nil
}
