package callers

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/splice"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

const emptyFile = "{\n  \"version\": 1,\n  \"callers\": {}\n}\n"

// Read returns a file's callers.
func Read(path string) ([]Entry, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage.Errorf(`there is no %s; make it with "mcpq caller add"`, path)
	}
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	entries, err := Parse(path, text)
	return entries, fault.Usage.Wrap(err)
}

// Add puts a caller at the end of a file, which it makes if need be.
func Add(ctx context.Context, path string, e Entry) error {
	if _, err := e.check(); err != nil {
		return fault.Usage.Errorf("caller %q: %w", e.Name, err)
	}
	return edit(ctx, path, func(text []byte, entries []Entry) ([]byte, error) {
		if _, err := Find(entries, e.Name); err == nil {
			return nil, fault.Usage.Errorf(`%s has a caller %q already; edit its rule there, or give it a new token with "mcpq caller rotate"`, path, e.Name)
		}
		return splice.SetJSON(text, rawjson.Of(e), "callers", e.Name)
	})
}

// Remove takes a caller out of a file.
func Remove(ctx context.Context, path, name string) error {
	return edit(ctx, path, func(text []byte, entries []Entry) ([]byte, error) {
		if _, err := Find(entries, name); err != nil {
			return nil, err
		}
		return splice.RemoveJSON(text, "callers", name)
	})
}

// Rotate returns a caller's new token.
func Rotate(ctx context.Context, path, name string) (token string, err error) {
	err = edit(ctx, path, func(text []byte, entries []Entry) ([]byte, error) {
		e, err := Find(entries, name)
		if err != nil {
			return nil, err
		}
		if e.IsForJWTs() {
			return nil, fault.Usage.Errorf("%s is a rule for JWTs, and has no token; end its logins at their issuer", name)
		}
		token = e.NewToken()
		return splice.SetJSON(text, rawjson.Quote(e.TokenSHA256), "callers", name, "tokenSha256")
	})
	return token, err
}

// Find returns the entry with a name.
func Find(entries []Entry, name string) (Entry, error) {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	if i := slices.Index(names, name); i >= 0 {
		return entries[i], nil
	}
	return Entry{}, fault.Usage.Errorf(`there is no caller %q%s`, name, suggest.Hint(name, names))
}

// edit leaves every other byte as it is, and saves only what a proxy can read.
func edit(ctx context.Context, path string, change func(text []byte, entries []Entry) ([]byte, error)) error {
	unlock, err := lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	entries, err := Read(path)
	text, missing := textfile.ReadExactly(path)
	if errors.Is(missing, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0 {
		text, err = []byte(emptyFile), nil
	}
	if err == nil {
		text, err = change(text, entries)
	}
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	if _, err := Parse(path, bytes.TrimPrefix(text, []byte("\ufeff"))); err != nil {
		return fault.Usage.Wrap(err)
	}
	perm := fs.FileMode(0o600)
	if old, err := os.Stat(path); err == nil { // The proxy may run as another user, who has been let read it.
		perm = old.Mode().Perm()
	}
	return fault.Local.Wrap(outfile.Write(path, perm, outfile.Durably(text)))
}

// lock keeps its file among mcpq's own, since the callers file is replaced by each edit.
func lock(ctx context.Context) (unlock func(), err error) {
	state, err := home.State()
	if err != nil {
		return nil, err
	}
	return home.Lock(ctx, filepath.Join(state, "locks", "callers"), nil)
}
