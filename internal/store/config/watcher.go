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

// settleTime is the delay before changed files are reread, because an editor may truncate a file before it writes the new contents.
const settleTime = 150 * time.Millisecond

// StaysInUse is the suffix of the warning about a file that a Watcher has read before, and that is now broken.
const StaysInUse = "; mcpq keeps using the last valid contents of the file"

// A Watcher detects changes to the config files and rereads them. It is not safe for concurrent use.
type Watcher struct {
	finder Finder
	// read holds the sizes and modification times that the files had when they were last read.
	read string
}

// Watch returns a Watcher of the finder's files.
func (f Finder) Watch() *Watcher {
	f.lastGood = map[string]*File{}
	return &Watcher{finder: f}
}

// All is like Finder.All, but uses the last valid contents of a file that has become broken.
func (w *Watcher) All() ([]Entry, error) {
	w.read = w.state()
	return w.finder.All()
}

// Changed reports whether a config file, a trust record, a login or a secret may have changed since the last call of All. If
// so, it sleeps for settleTime before it returns.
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
