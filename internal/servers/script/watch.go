package script

import (
	"mcpq/internal/servers/local"
	"mcpq/internal/skill"
	"mcpq/internal/system/textfile"
)

// A watcher follows edits to a manifest and to the files that it names, on one goroutine.
type watcher struct {
	path     string
	warn     func(string)
	base     runner
	server   *local.Server
	manifest *manifest
	seen     map[string]textfile.Stamp
}

func (w *watcher) changed(key, path string) bool {
	now := textfile.StampOf(path)
	before, known := w.seen[key]
	w.seen[key] = now
	return known && now != before
}

func (w *watcher) skillsChanged() (changed bool) {
	for dir, before := range w.manifest.skills {
		w.manifest.skills[dir] = skill.Stamp(dir)
		changed = changed || w.manifest.skills[dir] != before
	}
	return changed
}

func (w *watcher) checkManifest() {
	if isEdited := w.changed(w.path, w.path); !w.skillsChanged() && !isEdited {
		return
	}
	edited, err := load(w.path, w.base)
	if err != nil {
		w.warn(err.Error() + "; keeping the last good manifest")
		return
	}
	w.manifest = edited
	w.server.Replace(edited.catalog)
}

func (w *watcher) checkResources() {
	for uri, path := range w.manifest.files {
		if w.changed(uri, path) {
			w.server.Updated(uri)
		}
	}
}
