package script

import (
	"os"

	"mcpq/internal/servers/local"
	"mcpq/internal/skill"
)

// A watcher follows edits to a manifest and to the files that it names, on one goroutine.
type watcher struct {
	path     string
	warn     func(string)
	base     runner
	server   *local.Server
	manifest *manifest
	seen     map[string]stamp
}

// A stamp is a file's modification time and size, which are compared to detect edits.
type stamp struct{ modified, size int64 }

func (w *watcher) changed(key, path string) bool {
	var now stamp
	if info, err := os.Stat(path); err == nil {
		now = stamp{info.ModTime().UnixNano(), info.Size()}
	}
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
