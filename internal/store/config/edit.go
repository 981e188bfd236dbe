package config

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/base/units"
	"mcpq/internal/system/home"
	"mcpq/internal/system/outfile"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// Add puts a server in mcpq's own file, and returns that file's path. Variables stay unexpanded.
func (f Finder) Add(ctx context.Context, name string, s Server) (string, error) {
	return f.edit(ctx, func(servers rawjson.Value) (rawjson.Value, error) {
		if servers.Get(name) != nil {
			return nil, fmt.Errorf("it already has a server %q; remove that first", name)
		}
		return operation("add", pointerTo(name), s.encode().Indented()), nil
	})
}

// Remove takes a server out of mcpq's own file, and returns that file's path.
func (f Finder) Remove(ctx context.Context, name string) (string, error) {
	return f.edit(ctx, func(servers rawjson.Value) (rawjson.Value, error) {
		if servers.Get(name) == nil {
			return nil, fmt.Errorf("it has no server %q%s", name, suggest.Hint(name, servers.Names()))
		}
		return operation("remove", pointerTo(name), nil), nil
	})
}

func pointerTo(name string) string {
	return "/" + commonSection + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
}

func operation(op, pointer string, value rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText("op", op).WithText("path", pointer).With("value", value)
}

// edit applies the JSON Patch operation that change returns, and keeps the file's comments.
func (f Finder) edit(ctx context.Context, change func(servers rawjson.Value) (rawjson.Value, error)) (path string, err error) {
	if path, err = ownPath(); f.Only != "" {
		path, err = filepath.Abs(f.Only)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return "", fault.Usage.Wrap(err)
	}
	_, err = outfile.Edit(ctx, path, outfile.Change{Perm: 0o600, Apply: func(old []byte) ([]byte, error) {
		text, document, err := parseOwnFile(path, old)
		if err != nil {
			return nil, fault.Usage.Wrap(err)
		}
		op, err := change(document.Get(commonSection))
		if err == nil {
			text, err = patch(text, append(preparations(document), op))
		}
		if err != nil {
			return nil, fault.Usage.Errorf("%s: %w", path, err)
		}
		return text, nil
	}})
	return path, err
}

// OwnFile returns the path of the file that Add writes, for advice.
func (f Finder) OwnFile() string {
	path, _ := ownPath() // Without a home, its name alone must do.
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
		document, _ = textfile.JSON(text) // The text is the one on the line above.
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

func (s Server) encode() rawjson.Value {
	entry := rawjson.NewObject()
	text := func(key, value string) {
		if value != "" {
			entry = entry.WithText(key, value)
		}
	}
	pairs := func(key, separator string, list []string) {
		for _, pair := range list {
			name, value, _ := strings.Cut(pair, separator)
			entry = entry.WithPath(rawjson.Quote(value), key, name)
		}
	}
	if s.Command != nil {
		entry = entry.WithText("command", s.Command[0]).With("args", rawjson.Of(s.Command[1:]))
	}
	text("url", s.URL)
	text("server", s.Alias)
	text("cwd", s.Dir)
	pairs("env", "=", s.Env)
	if len(s.EnvFiles) == 1 {
		text("envFile", s.EnvFiles[0])
	} else if s.EnvFiles != nil {
		entry = entry.With("envFile", rawjson.Of(s.EnvFiles))
	}
	if s.CleanEnv {
		entry = entry.With("cleanEnv", rawjson.Bool(true))
	}
	pairs("headers", ": ", s.Headers)
	text("headerCommand", s.HeaderCommand.Line)
	text("transport", s.Transport)
	text("protocol", s.Protocol)
	text("cacert", s.CACert)
	text("cert", s.Cert)
	text("key", s.CertKey)
	return s.encodeOwnKeys(s.encodeLimits(entry)).With("oauth", s.OAuth)
}

func (s Server) encodeLimits(entry rawjson.Value) rawjson.Value {
	if s.AllowHTTP {
		entry = entry.With("allowHttp", rawjson.Bool(true))
	}
	if s.ConnectTimeout > 0 {
		entry = entry.WithText("connectTimeout", units.FormatDuration(s.ConnectTimeout))
	}
	if s.Timeout > 0 {
		entry = entry.WithText("timeout", units.FormatDuration(s.Timeout))
	}
	if s.MaxMessage > 0 {
		entry = entry.With("maxMessage", rawjson.Int(int64(s.MaxMessage)))
	}
	return entry
}
