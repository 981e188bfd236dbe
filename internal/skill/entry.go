// Package skill implements the data side of MCP's skills extension. It parses a server's skill entries, verifies
// files against them, loads a skill from a folder, and saves a skill to a folder. It sends no requests.
package skill

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// MainFile is the file that every skill has in its top folder.
const MainFile = "SKILL.md"

// The extension sets these limits on one skill.
const (
	maxFiles = 512
	maxBytes = 16 << 20
)

// Entry is a server's description of one skill.
type Entry struct {
	// URI is the URI of the skill's MainFile.
	URI         string        `json:"uri"`
	Frontmatter rawjson.Value `json:"frontmatter"`
	// Files lists the skill's files, with MainFile first. It is nil for a dynamic skill, whose files are generated on demand.
	Files []File `json:"resources"`
}

// File describes one file of a skill.
type File struct {
	URI    string `json:"uri"`
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// Name returns the name in the frontmatter.
func (e Entry) Name() string { return e.Frontmatter.Get("name").Text() }

// RootOf returns the URI of a skill's folder, given the URI of its MainFile.
func RootOf(uri string) string { return strings.TrimSuffix(uri, "/"+MainFile) }

// Contains reports whether a URI is root itself, or below it.
func Contains(root, uri string) bool { return uri == root || strings.HasPrefix(uri, root+"/") }

// ParseEntry parses a skill entry, and fails if the entry is invalid under the extension's rules.
func ParseEntry(value rawjson.Value) (Entry, error) {
	e := Entry{URI: value.Get("uri").Text(), Frontmatter: value.Get("frontmatter")}
	root, files := RootOf(e.URI), value.Get("resources")
	folder, _ := url.PathUnescape(root[strings.LastIndexByte(root, '/')+1:]) // A malformed escape gives "", which fails the name check below.
	switch {
	case e.Name() == "" || e.Frontmatter.Get("description").Kind() != rawjson.String:
		return e, errors.New("its frontmatter lacks a name or a description")
	case root == e.URI || folder != e.Name():
		return e, fmt.Errorf("its URI does not end in %s/%s", e.Name(), MainFile)
	case files.Is("dynamic"):
		return e, nil
	case files.Kind() != rawjson.Array:
		return e, errors.New("it does not list its files")
	}
	for file := range files.Elements() {
		size := file.Get("size")
		if n := size.Float(); size.Kind() != rawjson.Number || n < 0 || n <= maxBytes && n != float64(int(n)) {
			return e, fmt.Errorf("%s has no size", file.Get("uri"))
		}
		e.Files = append(e.Files, File{file.Get("uri").Text(), file.Get("digest").Text(), int(min(size.Float(), maxBytes+1))})
	}
	main := slices.IndexFunc(e.Files, func(f File) bool { return f.URI == e.URI })
	if main < 0 {
		return e, fmt.Errorf("its files lack %s", MainFile)
	}
	e.Files[0], e.Files[main] = e.Files[main], e.Files[0]
	return e, e.checkFiles()
}

func (e Entry) checkFiles() error {
	size, seen := 0, map[string]bool{}
	for _, f := range e.Files {
		switch size += f.Size; {
		case len(seen) == maxFiles || size > maxBytes:
			return errTooLarge()
		case !strings.HasPrefix(f.URI, RootOf(e.URI)+"/"):
			return fmt.Errorf("%q is outside its folder", f.URI)
		case seen[f.URI]:
			return fmt.Errorf("it lists %q twice", f.URI)
		}
		seen[f.URI] = true
	}
	return nil
}

func errTooLarge() error {
	return fmt.Errorf("a skill may have up to %d files, and %s in all", maxFiles, units.FormatSize(maxBytes))
}

// Verify checks a file's data against the size and digest that the entry lists for it. For MainFile, it also checks the frontmatter.
func (e Entry) Verify(uri string, data []byte) error {
	switch i := slices.IndexFunc(e.Files, func(f File) bool { return f.URI == uri }); {
	case i < 0 && (e.Files != nil || uri != e.URI):
		return errors.New("it is not listed")
	case i >= 0 && len(data) != e.Files[i].Size:
		return fmt.Errorf("its size is %d bytes, and %d were listed", len(data), e.Files[i].Size)
	case i >= 0 && digestOf(data) != e.Files[i].Digest:
		return errors.New("its digest is not the one that was listed")
	case uri == e.URI:
		return checkFrontmatter(data, e.Frontmatter)
	default:
		return nil
	}
}

// Children returns the files and subfolders directly inside a folder, as resources, given the URIs of all files.
// It returns nil if the URI is not a folder.
func Children(folder string, files []string) (children []rawjson.Value) {
	seen := map[string]bool{}
	for _, uri := range files {
		rest, isWithin := strings.CutPrefix(uri, folder+"/")
		step, _, isFolder := strings.Cut(rest, "/")
		if !isWithin || step == "" || seen[step] {
			continue
		}
		name, err := url.PathUnescape(step)
		if seen[step] = true; err != nil {
			name = step
		}
		child := rawjson.NewObject().WithText("uri", folder+"/"+step).WithText("name", name)
		if isFolder {
			child = child.WithText("mimeType", "inode/directory")
		}
		children = append(children, child)
	}
	return children
}
