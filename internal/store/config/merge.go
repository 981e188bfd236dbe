package config

import (
	"slices"

	"mcpq/internal/wire/rawjson"
)

// This file merges a project's entries with the user's, for the hosts that do so.

// readBeneath returns the files whose entries this project file's entries are merged with: the same host's files in parent
// folders and at the user level, nearest first.
func (f *File) readBeneath(projects []string) (files []*File) {
	if f.project == "" || f.Untrusted || !hostNamed(f.Host).merges {
		return nil
	}
	all := slices.DeleteFunc(places(projects), func(p place) bool { return p.host != f.Host })
	for _, p := range all {
		if p.project == "" || len(p.project) < len(f.project) {
			if file, err := read(p, projects); err == nil && !file.Untrusted { // The Finder warns about broken files.
				files = append(files, file)
			}
		}
	}
	return files
}

// merged returns entry with its missing keys filled in from the entries of the same name in the files from readBeneath.
func (f *File) merged(name string, entry rawjson.Value) rawjson.Value {
	for _, file := range f.mergeBases() {
		entry = mergeObjects(entry, file.document.Get(append(file.sectionPath(), name)...))
	}
	return entry
}

func mergeObjects(top, base rawjson.Value) rawjson.Value {
	if top.Kind() != rawjson.Object {
		return top.Or(base)
	}
	for key, value := range base.Members() {
		if top.Get("command") == nil || !key.Is("url") { // An entry with a command must not inherit a URL.
			top = top.With(key.Text(), mergeObjects(top.Get(key.Text()), value))
		}
	}
	return top
}
