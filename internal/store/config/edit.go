package config

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// Add writes a server to mcpq's own file, with its variables unexpanded. It returns the file's path and the entry that it replaced, if any.
func (f Finder) Add(ctx context.Context, name string, s Settings, mayReplace bool) (path string, old rawjson.Value, err error) {
	path, err = f.edit(ctx, func(servers rawjson.Value) ([]rawjson.Value, error) {
		if old = servers.Get(name); old != nil && !mayReplace {
			return nil, errTaken(name)
		}
		return changes(pointerTo(name), old, s.Encode().With("description", old.Get("description"))), nil
	})
	return path, old, err
}

func errTaken(name string) error {
	return fmt.Errorf("it already has a server %q; replace that with --force", name)
}

// CheckFree fails if mcpq's own file already has an entry with this name.
func (f Finder) CheckFree(name string) error {
	if f.OwnEntry(name) != nil {
		return fault.Usage.Errorf("%s: %w", f.OwnFile(), errTaken(name))
	}
	return nil
}

// OwnEntry returns an entry of mcpq's own file as it is written, or nil.
func (f Finder) OwnEntry(name string) rawjson.Value {
	document, _ := parse(f.OwnFile()) // A later edit of the file reports any error.
	return document.Get(commonSection, name)
}

// FindOwn returns an entry of mcpq's own file, or nil. Unlike Find, it also returns one that is shadowed or disabled.
func (f Finder) FindOwn(name string) *Entry {
	all, _ := Finder{Only: f.OwnFile()}.All() // A later edit of the file reports any error.
	if i := slices.IndexFunc(all, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// EditText passes the text of mcpq's own file to edit, along with a function that validates a text. It holds no lock while edit
// runs, and saves the result only if the file has not changed in the meantime.
func (f Finder) EditText(ctx context.Context, edit func(text []byte, check func([]byte) error) ([]byte, error)) (isChanged bool, err error) {
	path, err := f.prepareOwnFile()
	if err != nil {
		return false, err
	}
	before, err := outfile.ReadForEdit(path)
	if err != nil {
		return false, err
	}
	start := before
	if textfile.IsBlank(before) {
		start, _, _ = parseOwnFile(path, before) // A blank text is always valid.
	}
	after, err := edit(start, func(text []byte) error { return checkOwnFile(path, text) })
	if err != nil || bytes.Equal(after, start) {
		return false, err
	}
	return outfile.Edit(ctx, path, outfile.Change{Perm: 0o600, Apply: func(now []byte) ([]byte, error) {
		if !bytes.Equal(now, before) {
			return nil, fault.Usage.Errorf("%s was changed while you edited it", path)
		}
		return after, nil
	}})
}

// checkOwnFile validates the text of mcpq's own file. It allows unset variables, since they may be set when the entry is used.
func checkOwnFile(path string, text []byte) error {
	_, document, err := parseOwnFile(path, text)
	if err != nil {
		return err
	}
	file := newFile(place{path: path, host: own}, nil)
	file.document = document
	for name, raw := range document.Get(commonSection).Members() {
		entry := Entry{File: file, Name: name.Text(), raw: raw}
		if raw.Kind() != rawjson.Object {
			continue
		}
		if _, err := entry.Translate(func(Input) (string, error) { return "input", nil }); err != nil {
			return err
		}
	}
	return nil
}

func (f Finder) prepareOwnFile() (path string, err error) {
	if path, err = ownPath(); f.Only != "" {
		path, err = filepath.Abs(f.Only)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	return path, fault.Usage.Wrap(err)
}

// Remove deletes a server from mcpq's own file. It returns the file's path and the removed entry.
func (f Finder) Remove(ctx context.Context, name string) (path string, old rawjson.Value, err error) {
	path, err = f.edit(ctx, func(servers rawjson.Value) ([]rawjson.Value, error) {
		if old = servers.Get(name); old == nil {
			return nil, fmt.Errorf("it has no server %q%s", name, suggest.Hint(name, servers.Names()))
		}
		return changes(pointerTo(name), old, nil), nil
	})
	return path, old, err
}

func pointerTo(name string) string { return pointerInto("/"+commonSection, name) }

func pointerInto(object, name string) string {
	return object + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}

// changes returns the JSON Patch operations that turn one value into another. It leaves alone the members that are the same, so
// that their comments stay. An object with a repeated key is replaced whole, since an operation would reach only one of the two.
func changes(pointer string, old, wanted rawjson.Value) (ops []rawjson.Value) {
	names := old.Names()
	switch hasRepeats := len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names); {
	case wanted == nil:
		return []rawjson.Value{operation("remove", pointer, nil)}
	case names != nil && wanted.Names() != nil && !hasRepeats:
		for _, name := range append(wanted.Names(), old.Without(wanted.Names()...).Names()...) {
			ops = append(ops, changes(pointerInto(pointer, name), old.Get(name), wanted.Get(name))...)
		}
		return ops
	case old != nil && !hasRepeats && rawjson.Equal(old, wanted):
		return nil
	default:
		return []rawjson.Value{operation("add", pointer, wanted.Indented())}
	}
}

func operation(op, pointer string, value rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText("op", op).WithText("path", pointer).With("value", value)
}

// edit applies the JSON Patch operations that change returns, and keeps the file's comments.
func (f Finder) edit(ctx context.Context, change func(servers rawjson.Value) ([]rawjson.Value, error)) (path string, err error) {
	if path, err = f.prepareOwnFile(); err != nil {
		return "", err
	}
	_, err = outfile.Edit(ctx, path, outfile.Change{Perm: 0o600, Apply: func(old []byte) ([]byte, error) {
		text, document, err := parseOwnFile(path, old)
		if err != nil {
			return nil, fault.Usage.Wrap(err)
		}
		ops, err := change(document.Get(commonSection))
		if err == nil {
			text, err = patch(text, append(preparations(document), ops...))
		}
		if err != nil {
			return nil, fault.Usage.Errorf("%s: %w", path, err)
		}
		return text, nil
	}})
	return path, err
}

// OwnFile returns the path of the file that Add writes, for use in messages.
func (f Finder) OwnFile() string {
	path, _ := ownPath() // Without a home, the bare file name is good enough.
	return cmp.Or(f.Only, path)
}

func parseOwnFile(path string, saved []byte) (text []byte, document rawjson.Value, err error) {
	text = textfile.Decode(saved)
	if document, err = parseText(path, text); err != nil {
		return nil, nil, err
	}
	if host := identify(path, document); host != own {
		return nil, nil, fmt.Errorf("%s is a file of %s, and mcpq writes only its own", path, host)
	}
	if textfile.IsBlank(text) {
		text = fmt.Appendf(text, "{\n\t\"version\": %d,\n\t%q: {\n\t}\n}\n", home.FormatVersion, commonSection)
		document, _ = textfile.JSON(text) // The text was just generated, so it is valid.
	}
	return text, document, home.CheckVersion(path, document)
}

func preparations(document rawjson.Value) (ops []rawjson.Value) {
	if document.Get("version") == nil {
		ops = append(ops, operation("add", "/version", rawjson.Int(home.FormatVersion)))
	}
	if !document.Get(commonSection).Present() {
		ops = append(ops, operation("add", "/"+commonSection, rawjson.NewObject()))
	}
	return ops
}

func patch(text []byte, ops []rawjson.Value) ([]byte, error) {
	if err := textfile.CheckValues(text); err != nil {
		return nil, err
	}
	tree, err := hujson.Parse(append(text, '\n'))
	if err == nil {
		err = tree.Patch(rawjson.ArrayOf(ops...))
	}
	if err != nil {
		return nil, err
	}
	tree.Format()
	return tree.Pack(), nil
}
