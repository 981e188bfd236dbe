package callers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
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

// Add appends a caller to the file, creating the file if needed. It saves the file only if deliver, which hands the token over, succeeds.
func Add(ctx context.Context, path string, e Entry, deliver func() error) error {
	if _, err := e.check(); err != nil {
		return fault.Usage.Errorf("caller %q: %w", e.Name, err)
	}
	return edit(ctx, path, deliver, func(text []byte, entries []Entry) ([]byte, error) {
		if _, err := Find(entries, e.Name); err == nil {
			return nil, fault.Usage.Errorf(`%s has a caller %q already; edit its rule there, or give it a new token with "mcpq caller rotate"`, path, e.Name)
		}
		return splice.SetJSON(text, rawjson.Of(e), "callers", e.Name)
	})
}

// Remove takes a caller out of a file.
func Remove(ctx context.Context, path, name string) error {
	return edit(ctx, path, func() error { return nil }, func(text []byte, entries []Entry) ([]byte, error) {
		if _, err := Find(entries, name); err != nil {
			return nil, err
		}
		return splice.RemoveJSON(text, "callers", name)
	})
}

// Rotate gives a caller a new token and passes it to deliver. If deliver fails, the old token stays valid.
func Rotate(ctx context.Context, path, name string, deliver func(token string) error) error {
	var renewed Entry
	token := renewed.NewToken()
	return edit(ctx, path, func() error { return deliver(token) }, func(text []byte, entries []Entry) ([]byte, error) {
		e, err := Find(entries, name)
		if err != nil {
			return nil, err
		}
		if e.IsForJWTs() {
			return nil, fault.Usage.Errorf("%s is a rule for JWTs, and has no token to rotate; revoke its JWTs at their issuer", name)
		}
		return splice.SetJSON(text, rawjson.Quote(renewed.TokenSHA256), "callers", name, "tokenSha256")
	})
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

// edit applies change to the file, calling deliver just before it commits. It preserves all other bytes, and refuses to save a
// result that a proxy could not parse.
func edit(ctx context.Context, path string, deliver func() error, change func(text []byte, entries []Entry) ([]byte, error)) error {
	deliver = sync.OnceValue(deliver)
	_, err := outfile.Edit(ctx, path, outfile.Change{
		Perm: 0o600,
		Apply: func(text []byte) ([]byte, error) {
			if len(bytes.TrimSpace(text)) == 0 {
				text = []byte(emptyFile)
			}
			entries, err := Parse(path, textfile.Decode(text))
			if err == nil {
				text, err = change(text, entries)
			}
			if err == nil {
				_, err = Parse(path, textfile.Decode(text))
			}
			return text, fault.Usage.Wrap(err)
		},
		BeforeCommit: func([]byte) error {
			if err := deliver(); err != nil {
				return fmt.Errorf("%w; %s is unchanged, and the new token is not valid", err, path)
			}
			return nil
		},
	})
	return err
}
