package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"mcpq/internal/wire/rawjson"
)

// A Folder is a skill with the contents of all its files in memory, so that they match their digests even if the files on disk change.
type Folder struct {
	Entry
	// Contents maps each file's URI to its data.
	Contents map[string][]byte
}

// walk visits a folder's files. It skips hidden files and folders, which may hold secrets.
// A symbolic link must point to a file inside the folder that is not hidden, or the walk fails.
func walk(dir string, visit func(root *os.Root, path string, info fs.FileInfo) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	files, size := 0, int64(0)
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch isHidden := err == nil && path != "." && strings.HasPrefix(entry.Name(), "."); {
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || isHidden || entry.IsDir():
			return err
		}
		info, err := root.Stat(path)
		if err != nil || !info.Mode().IsRegular() || entry.Type()&fs.ModeSymlink != 0 && leadsToHidden(dir, path) {
			return fmt.Errorf("%s is not a file within the folder, or is a link to a hidden one", path)
		}
		if files, size = files+1, size+info.Size(); files > maxFiles || size > maxBytes {
			return errTooLarge()
		}
		return visit(root, path, info)
	})
}

// leadsToHidden reports whether a symbolic link points to a hidden path. It also returns true if the link cannot be resolved.
func leadsToHidden(dir, link string) bool {
	top, _ := filepath.EvalSymlinks(dir) // If this fails, the next call fails too.
	target, err := filepath.EvalSymlinks(filepath.Join(dir, link))
	if err == nil {
		target, err = filepath.Rel(top, target)
	}
	return err != nil || strings.Contains("/"+filepath.ToSlash(target), "/.")
}

// Stamp returns a fingerprint of the names, sizes and modification times of a folder's files, for detecting changes.
func Stamp(dir string) string {
	var stamp strings.Builder
	err := walk(dir, func(_ *os.Root, path string, info fs.FileInfo) error {
		fmt.Fprintln(&stamp, path, info.Size(), info.ModTime().UnixNano())
		return nil
	})
	return fmt.Sprint(&stamp, err)
}

// Load reads and validates the skill in a folder.
func Load(dir string) (*Folder, error) {
	paths, contents := []string{MainFile}, map[string][]byte{}
	err := walk(dir, func(root *os.Root, path string, _ fs.FileInfo) (err error) {
		if path != MainFile {
			paths = append(paths, path)
		}
		contents[path], err = root.ReadFile(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	if contents[MainFile] == nil {
		return nil, errors.New("it has no " + MainFile)
	}
	f := &Folder{Contents: map[string][]byte{}}
	if f.Frontmatter, err = frontmatterOf(contents[MainFile]); err == nil {
		err = checkFields(f.Frontmatter)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", MainFile, err)
	}
	for _, path := range paths {
		uri := (&url.URL{Scheme: "skill", Host: f.Name(), Path: "/" + path}).String()
		f.Files, f.Contents[uri] = append(f.Files, File{uri, digestOf(contents[path]), len(contents[path])}), contents[path]
	}
	f.URI = f.Files[0].URI
	return f, nil
}

// checkFields checks the frontmatter against the Agent Skills format, since hosts refuse a skill that violates it.
func checkFields(frontmatter rawjson.Value) error {
	const maxName, maxDescription = 64, 1024
	name, description := frontmatter.Get("name").Text(), frontmatter.Get("description").Text()
	isPlain := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == "" && !strings.Contains("-"+name+"-", "--")
	switch {
	case !isPlain || len(name) > maxName:
		return fmt.Errorf(`its frontmatter needs a "name" of up to %d lowercase letters and digits, with single hyphens between them`, maxName)
	case description == "" || utf8.RuneCountInString(description) > maxDescription:
		return fmt.Errorf(`its frontmatter needs a "description" of up to %d characters`, maxDescription)
	}
	for key, value := range frontmatter.Get("metadata").Members() {
		if value.Kind() != rawjson.String {
			return fmt.Errorf(`%s in "metadata" must be a string; put its value in quotes`, key)
		}
	}
	return nil
}
