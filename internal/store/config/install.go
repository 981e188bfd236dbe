package config

// This file adds mcpq's bridge to a host's file, and takes it out.

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/splice"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// Install adds an entry that runs argv with the variables in env, and returns that entry. If an entry of that name already runs
// mcpq's bridge, Install updates it and keeps the keys that the user has added.
func (f *HostFile) Install(name string, argv, env []string) (rawjson.Value, error) {
	if old := f.entry(name); old.raw != nil && old.bridged() == nil {
		return nil, fault.Usage.Errorf("%s already has a server %q, which does not run mcpq; choose another name with --name", f.Path, name)
	}
	set, text := splice.SetJSON, f.text
	if isTOML(f.Path) {
		set = splice.SetTOML
	} else if textfile.IsBlank(text) {
		text = bytes.TrimPrefix(slices.Concat(text, []byte("\n{}\n")), []byte("\n"))
	}
	var err error
	var ours rawjson.Value
	wanted := f.entry(name).raw
	for _, key := range f.keysFor(argv, env) {
		ours = ours.WithPath(key.value, key.path...)
		if old := wanted.Get(key.path...); err == nil && !rawjson.Equal(old, key.value) && (old == nil || !key.isDefault) {
			wanted = wanted.WithPath(key.value, key.path...)
			text, err = set(text, key.value, slices.Concat(f.sectionPath(), []string{name}, key.path)...)
		}
	}
	return ours, f.accept(text, err, name, wanted)
}

// PlainName returns a name with "_" for each character that some host refuses.
func PlainName(name string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// AcceptedName returns name, adjusted if necessary so that the host accepts it for an entry.
func (f *HostFile) AcceptedName(name string) string {
	if hostNamed(f.Host).wantsPlainNames {
		return PlainName(name)
	}
	return name
}

// RoomForToolNames returns the longest tool name that fits the host's limit after the host has added the entry's prefix. The
// isLimited result is true only for hosts that add a prefix and do not shorten long names themselves.
func (f *HostFile) RoomForToolNames(entry string) (room int, isLimited bool) {
	h := hostNamed(f.Host)
	return h.maxToolName - len(strings.ReplaceAll(h.toolPrefix, "%s", entry)), h.toolPrefix != ""
}

// OffIn returns the path of the file that disables the entry in its host, or "" if the entry is enabled.
func (f *HostFile) OffIn(name string) string {
	if f.entry(name).Disabled() {
		return f.Path
	}
	return f.entry(name).SwitchedOffIn()
}

// Variable returns the value that an entry gives a variable, as it is written.
func (f *HostFile) Variable(entry, name string) string {
	raw := f.entry(entry).raw
	return raw.Get("env").Or(raw.Get("environment")).Get(name).Text()
}

// BridgeWords returns the words that follow "mcpq serve-stdio" in an entry, or nil.
func (f *HostFile) BridgeWords(name string) []string { return f.entry(name).bridged() }

// A key is a member that Install writes to an entry. If isDefault is set, an existing value is kept, since the user may have changed it.
type key struct {
	path      []string
	value     rawjson.Value
	isDefault bool
}

func (f *HostFile) keysFor(argv, env []string) (keys []key) {
	add := func(value rawjson.Value, isDefault bool, path ...string) {
		keys = append(keys, key{path, value, isDefault})
	}
	envName := "env"
	switch f.Host {
	case claudeCode, vsCode:
		add(rawjson.Quote("stdio"), true, "type")
	case copilot:
		add(rawjson.Quote("local"), true, "type")
		add(rawjson.Value(`["*"]`), true, "tools")
	}
	if f.Host == opencode {
		envName = "environment"
		add(rawjson.Quote("local"), true, "type")
		add(rawjson.Of(argv), false, "command")
	} else {
		add(rawjson.Quote(argv[0]), false, "command")
		add(rawjson.Of(argv[1:]), false, "args")
	}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		add(rawjson.Quote(value), false, envName, name)
	}
	return keys
}

// Uninstall removes an entry that runs mcpq's bridge. It refuses any other entry, which may be the only record of a server and its API keys.
func (f *HostFile) Uninstall(name string) error {
	switch old := f.entry(name); {
	case old.raw == nil:
		return fault.Usage.Errorf("%s has no server %q%s", f.Path, name, suggest.Hint(name, f.document.Get(f.sectionPath()...).Names()))
	case old.bridged() == nil:
		return fault.Usage.Errorf("the server %q in %s does not run mcpq; remove it with %s, or by hand", name, f.Path, f.Host)
	}
	return f.Remove(name)
}

// Restore puts back an entry that Remove has taken out, given the text that Source returned for it.
func (f *HostFile) Restore(name string, entry rawjson.Value, source string) error {
	if isTOML(f.Path) {
		return f.accept(splice.RestoreTOML(f.text, source), nil, name, entry)
	}
	text, err := splice.RestoreJSON(f.text, cmp.Or(source, string(entry)), append(f.sectionPath(), name)...)
	return f.accept(text, err, name, entry)
}

// Source returns the text of an entry of the file's main section, with its comments, for Restore.
func (f *HostFile) Source(name string) string {
	if isTOML(f.Path) {
		return splice.SourceTOML(f.text, append(f.sectionPath(), name)...)
	}
	return splice.SourceJSON(f.text, append(f.sectionPath(), name)...)
}

// Written returns an entry of the file's main section as it is written, or nil. It ignores per-project sections.
func (f *HostFile) Written(name string) rawjson.Value { return f.entry(name).raw }

// Remove removes an entry, whether or not it runs mcpq's bridge.
func (f *HostFile) Remove(name string) error {
	remove := splice.RemoveJSON
	if isTOML(f.Path) {
		remove = splice.RemoveTOML
	}
	text, err := remove(f.text, append(f.sectionPath(), name)...)
	return f.accept(text, err, name, nil)
}

func (f *HostFile) entry(name string) Entry {
	return Entry{File: f.File, Name: name, raw: f.document.Get(append(f.sectionPath(), name)...)}
}

// accept adopts an edited text. It parses the text again, and fails unless the named entry equals wanted and the other servers are unchanged.
func (f *HostFile) accept(text []byte, err error, name string, wanted rawjson.Value) error {
	path := f.sectionPath()
	expected := f.document.Get(path...).Without(name).With(name, wanted)
	if err == nil {
		err = f.setText(text)
	}
	if err == nil && !rawjson.Equal(f.document.Get(path...).Or(rawjson.NewObject()), expected) {
		err = errors.New("the edit would change more than that entry")
	}
	if err != nil {
		return fault.Usage.Errorf("cannot edit %s: %w; it has been left as it is, so edit it by hand", f.Path, err)
	}
	return nil
}
