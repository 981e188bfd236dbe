// Package published converts a published description of a server into a config entry. The source may be a
// server.json, a bundle, an install link, an "mcp add" command or a snippet of a host's config, and each format
// has its own file here. Sources are untrusted, and this package never runs them.
package published

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/config"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/secret"
)

// maxText is the size limit for any source other than a bundle.
const maxText = 4 << 20

// A Reader reads one source. The caller must Close it.
type Reader struct {
	// Name is the name of the new entry. It also selects a server from a snippet that has several.
	Name   string
	Inputs *Inputs
	// Package and Remote select one of the packages or remotes that a server.json lists.
	Package string
	Remote  bool
	// Registry is the address of the registry, if that is not the official one.
	Registry  string
	Transport func() (*http.Transport, error)
	Stdin     io.Reader
	// Find returns the user's entry with a name, or nil.
	Find func(name string) (*config.Entry, error)
	// Replaces is the entry that the new one replaces, or nil. As a source, its name means that entry, whatever else has the name.
	Replaces *config.Entry
	// BundleFolder returns the folder into which the bundle with the given digest will be unpacked.
	BundleFolder func(digest string) (string, error)
	// Note receives notes and warnings that the user should see before agreeing to add the server.
	Note func(line string)

	// Read sets Bundle if the entry needs a bundle to be unpacked, and IsUsersOwn if the source is one of the user's existing entries.
	Bundle     *Bundle
	IsUsersOwn bool

	hasChosen bool
	closers   []func()
}

// Read returns the entry for a source. Variables in the entry use the syntax of mcpq's own config file.
func (r *Reader) Read(ctx context.Context, source string) (config.Settings, error) {
	s, err := r.read(ctx, source)
	if err == nil && !r.hasChosen && (r.Package != "" || r.Remote) {
		err = fault.Usage.Errorf("--package and --remote are for a server.json, and this source is not one")
	}
	if _, isClassified := errors.AsType[fault.Classified](err); err != nil && !isClassified {
		err = fault.Usage.Wrap(err)
	}
	if err != nil {
		return s, err
	}
	return s, r.Inputs.check()
}

func (r *Reader) read(ctx context.Context, source string) (config.Settings, error) {
	info, missing := os.Stat(source)
	switch name, isInRegistry := strings.CutPrefix(source, "registry:"); {
	case source == r.Name && r.Replaces != nil && r.Replaces.Disabled():
		return config.Settings{}, fmt.Errorf(`%s is disabled; change it with "mcpq config edit"`, source)
	case source == r.Name && r.Replaces != nil:
		r.IsUsersOwn = true
		return r.fromEntry(*r.Replaces)
	case isInRegistry:
		return r.fromRegistry(ctx, name)
	case IsInstallLink(source):
		return r.fromLink(source)
	case source == "-":
		return r.fromStream(ctx, "stdin", r.Stdin)
	case missing == nil && !info.IsDir():
		return r.fromFile(ctx, source)
	case isAddCommand(source), strings.HasPrefix(source, "{"):
		return r.fromText(ctx, "the text", "", []byte(source))
	case strings.Contains(source, "://"):
		return config.Settings{}, fmt.Errorf("--from fetches no URL; download the file first, or if that is the server itself, use: mcpq config add %s URL", r.Name)
	}
	switch entry, err := r.Find(source); {
	case err != nil:
		return config.Settings{}, err
	case entry != nil:
		r.IsUsersOwn = true
		return r.fromEntry(*entry)
	case missing == nil:
		return config.Settings{}, fmt.Errorf("%s is a folder; name the server.json, manifest.json or bundle in it", source)
	default:
		return config.Settings{}, fmt.Errorf(`%q is neither a file nor an entry of "mcpq list"; for a server in the registry, write registry:NAME`, secret.Words(source))
	}
}

func (r *Reader) fromFile(ctx context.Context, path string) (config.Settings, error) {
	file, err := os.Open(path)
	if err != nil {
		return config.Settings{}, err
	}
	defer file.Close()
	return r.fromStream(ctx, path, file)
}

func (r *Reader) fromStream(ctx context.Context, origin string, stream io.Reader) (config.Settings, error) {
	in := bufio.NewReader(stream)
	start, _ := wait.Do(ctx, func() ([]byte, error) { return in.Peek(len(zipMagic)) }) // Reading the rest reports any failure.
	if string(start) == zipMagic {
		return r.fromBundle(origin, in, "")
	}
	text, err := wait.Do(ctx, func() ([]byte, error) { return textfile.ReadAll(in, origin, maxText) })
	if err != nil {
		return config.Settings{}, err
	}
	folder := ""
	if origin != "stdin" {
		folder, _ = filepath.Abs(filepath.Dir(origin)) // Abs fails only without a current folder, and then the file could not have been opened.
	}
	return r.fromText(ctx, origin, folder, []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.Decode(text)))))
}

// fromText detects the format of a text and reads it. The folder is where the text's file is, or "" if it did not come from a file.
func (r *Reader) fromText(ctx context.Context, origin, folder string, text []byte) (config.Settings, error) {
	text, err := unfenced(origin, text)
	if err != nil {
		return config.Settings{}, err
	}
	lines := textfile.Lines(text)
	document, _ := textfile.JSON(text) // Text that is not JSON falls through to fromSnippet, which reports any syntax error.
	switch {
	case len(lines) == 1 && IsInstallLink(lines[0]):
		return r.fromLink(lines[0])
	case len(lines) > 0 && isAddCommand(lines[0]):
		return r.fromAddCommand(origin, string(text))
	case isServerJSON(document):
		return r.fromServerJSON(ctx, origin, document)
	case isManifest(document) && folder == "":
		return config.Settings{}, errors.New("that is a bundle's manifest, without the bundle; name the .mcpb file")
	case isManifest(document):
		return r.fromManifest(origin, document, folder)
	default:
		return r.fromSnippet(origin, text)
	}
}

func (r *Reader) notef(format string, args ...any) { r.Note(fmt.Sprintf(format, args...)) }

// Close removes the temporary copy of a bundle, if there is one.
func (r *Reader) Close() {
	for _, closer := range r.closers {
		closer()
	}
}
