package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/internal/system/home"
	"mcpq/internal/system/textfile"
)

// settleTime is how long files that have changed are left before they are read again. An editor that saves may empty one first.
const settleTime = 150 * time.Millisecond

// StaysInUse ends the warning about a file that a Watcher has read before, and that is now broken.
const StaysInUse = "; its last good contents stay in use"

// A Watcher reads the config files again and again. One goroutine at a time uses it.
type Watcher struct {
	finder Finder
	// read says how the files were when they were last read.
	read string
}

// Watch returns a Watcher of the finder's files.
func (f Finder) Watch() *Watcher {
	f.lastGood = map[string]*File{}
	return &Watcher{finder: f}
}

// All is Finder.All, in which a file that has become broken is as it was before.
func (w *Watcher) All() ([]Entry, error) {
	w.read = w.state()
	return w.finder.All()
}

// Changed reports whether a file, or what is trusted, a login or a secret may have changed since All. If so, it waits for them to settle.
func (w *Watcher) Changed() bool {
	if w.state() == w.read {
		return false
	}
	time.Sleep(settleTime)
	return true
}

func (w *Watcher) state() string {
	stateDir, _ := home.State() // Without one, nothing is trusted and nobody is logged in.
	paths := []string{filepath.Join(stateDir, "trust"), filepath.Join(stateDir, "logins"), filepath.Join(stateDir, "secrets"), w.finder.Only}
	if w.finder.Only == "" {
		projects := projectFolders()
		for _, p := range append(places(projects), dotEnvPlaces(projects)...) {
			paths = append(paths, p.path)
		}
		paths = slices.Concat(paths, switchPaths(gemini, projects), switchPaths(claudeCode, projects), switchPaths(copilot, projects))
	}
	var state strings.Builder
	for _, path := range paths {
		fmt.Fprintln(&state, path, textfile.StampOf(path))
	}
	return state.String()
}
