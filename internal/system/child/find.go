package child

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Program returns the path of the executable to run. Like the hosts, it searches for a bare name on the PATH in Env first, and
// then on this process's PATH.
func (s Spec) Program() (string, error) {
	name := s.Argv[0]
	if filepath.Base(name) != name {
		return exec.LookPath(s.inDir(name))
	}
	for _, dir := range filepath.SplitList(s.path()) {
		if found, err := exec.LookPath(s.inDir(filepath.Join(dir, name))); err == nil && dir != "" {
			return found, nil
		}
	}
	return exec.LookPath(name)
}

func (s Spec) inDir(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	absolute, _ := filepath.Abs(filepath.Join(s.Dir, path)) // Without a current folder, nothing is found.
	return absolute
}

func (s Spec) path() string {
	for _, pair := range slices.Backward(s.Env) {
		if name, value, _ := strings.Cut(pair, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			return value
		}
	}
	return ""
}
