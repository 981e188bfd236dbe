package config

import (
	"slices"

	"mcpq/internal/wire/rawjson"
)

// This file merges a project's entries with the user's, for the hosts that do so.

// readBeneath returns the host's files that a project's file is laid over, the nearest first.
func (f *File) readBeneath(projects []string) (files []*File) {
	if f.project == "" || f.Untrusted || !hostNamed(f.Host).merges {
		return nil
	}
	all := slices.DeleteFunc(places(projects), func(p place) bool { return p.host != f.Host })
	for _, p := range all {
		if p.project == "" || len(p.project) < len(f.project) {
			if file, err := read(p, projects); err == nil && !file.Untrusted { // The finder warns of one that is broken.
				files = append(files, file)
			}
		}
	}
	return files
}

// merged returns an entry with the keys that it leaves out taken from the entries of its name in the files beneath.
func (f *File) merged(name string, entry rawjson.Value) rawjson.Value {
	for _, file := range f.beneath() {
		entry = mergeObjects(entry, file.document.Get(append(file.sectionPath(), name)...))
	}
	return entry
}

func mergeObjects(top, base rawjson.Value) rawjson.Value {
	if top.Kind() != rawjson.Object {
		return top.Or(base)
	}
	for key, value := range base.Members() {
		if top.Get("command") == nil || !key.Is("url") { // An entry that names a command is not made a server on the web.
			top = top.With(key.Text(), mergeObjects(top.Get(key.Text()), value))
		}
	}
	return top
}
