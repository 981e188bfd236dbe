//go:build amd64 || arm64

package sandbox

import (
	"bufio"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// This file finds the files that make up a command's own program, wherever that is installed.

// allowProgram allows an executable, its interpreter, and the script that it is told to run.
func (r *rights) allowProgram(path string, args []string, folder string, env []string) {
	const mostInterpreters = 4
	for depth, next := 0, path; depth < mostInterpreters && isExecutable(next); depth++ {
		for _, hop := range linksFrom(next) {
			r.allowInstallation(hop)
		}
		if next = interpreterOf(next, env); next != "" && depth == 0 {
			r.allowScript(path)
		}
	}
	if script := scriptIn(filepath.Base(path), args); filepath.IsAbs(script) {
		r.allowScript(script)
	} else if script != "" {
		r.allowScript(filepath.Join(folder, script))
	}
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// linksFrom returns path and every step in its chain of symlinks. For example, a virtual environment's python links to another installation.
func linksFrom(path string) []string {
	const mostLinks = 40
	hops := []string{path}
	for target, err := os.Readlink(path); err == nil && len(hops) < mostLinks; target, err = os.Readlink(path) {
		if folder := resolveAll([]string{filepath.Dir(path)})[0]; filepath.IsAbs(target) {
			path = target
		} else {
			path = filepath.Join(folder, target)
		}
		hops = append(hops, path)
	}
	return hops
}

// allowInstallation allows an executable, and the libraries of the prefix that it is installed under.
func (r *rights) allowInstallation(path string) {
	r.allow(read, path)
	prefix := resolveAll([]string{filepath.Dir(filepath.Dir(path))})[0]
	switch folder := filepath.Base(filepath.Dir(path)); {
	case holdsHome(prefix):
	case folder == "bin":
		if r.allowNamed(prefix, "bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"); exists(prefix, "conda-meta") {
			r.allowNamed(prefix, "ssl", "share")
		}
	case folder == "shims": // A version manager such as pyenv keeps its versions beside the shims.
		r.allow(read, prefix)
	}
}

func (r *rights) allowNamed(folder string, names ...string) {
	for _, name := range names {
		if info, err := os.Lstat(filepath.Join(folder, name)); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			r.allowResolved(read, filepath.Join(folder, name))
		}
	}
}

// holdsHome reports whether folder is the user's home or one of its parents. Such a folder is never treated as a program's installation.
func holdsHome(folder string) bool {
	userHome, err := os.UserHomeDir()
	return err != nil || isWithin(resolveAll([]string{userHome})[0], folder)
}

// interpreterOf returns the interpreter named in a script's #! line, or "" if there is none.
func interpreterOf(path string, env []string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 256).ReadSlice('\n') // The kernel reads no more than that.
	rest, isScript := strings.CutPrefix(string(line), "#!")
	words := strings.Fields(rest)
	if !isScript || len(words) == 0 {
		return ""
	}
	i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") })
	if filepath.Base(words[0]) != "env" || i < 0 {
		return words[0]
	}
	for _, pair := range env {
		if folders, isPath := strings.CutPrefix(pair, "PATH="); isPath {
			for _, folder := range filepath.SplitList(folders) {
				if program := filepath.Join(folder, words[1+i]); filepath.IsAbs(program) && isExecutable(program) {
					return program
				}
			}
		}
	}
	return ""
}

// scriptIn returns the argument that a known interpreter would run as its script, or "". Files in other arguments are data, and
// need --allow-read.
func scriptIn(program string, args []string) string {
	if !regexp.MustCompile(`^(node|nodejs|bun|deno|tsx|python[\d.]*|ruby|perl|php|java|sh|bash|dash|zsh)$`).MatchString(program) {
		return ""
	}
	for i, word := range args {
		switch {
		case i > 0 && slices.Contains([]string{"-W", "-X", "-r", "--require", "--import", "--loader"}, args[i-1]): // It is that option's value.
		case regexp.MustCompile(`^(-[a-zA-Z]*[cemp]|--eval|--print)$`).MatchString(word): // The code is in the next word, or is a module.
			return ""
		case !strings.HasPrefix(word, "-") && word != "run":
			return word
		}
	}
	return ""
}

// allowScript allows reading a script and what it can import: the node_modules folders above it, and its project. If the script
// has no project, it allows the source files beside it.
func (r *rights) allowScript(path string) {
	script, err := filepath.EvalSymlinks(path)
	if err != nil {
		return
	}
	if info, err := os.Stat(script); err != nil || !info.Mode().IsRegular() {
		return
	}
	r.allowResolved(read, script)
	project := ""
	for folder := filepath.Dir(script); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		r.allowNamed(folder, "node_modules")
		if project == "" && !holdsHome(folder) && (exists(folder, "package.json") || exists(folder, "pyproject.toml")) {
			project = folder
		}
	}
	switch extension := filepath.Ext(script); {
	case strings.Contains(script, "/node_modules/"):
	case project != "": // Files such as .env and .git are not part of a program.
		r.allowEntries(read, project, func(e fs.DirEntry) bool { return e.Name()[0] != '.' || e.Name() == ".venv" })
	case regexp.MustCompile(`^\.(py|[cm]?[jt]s)$`).MatchString(extension):
		r.allowEntries(read, filepath.Dir(script), func(e fs.DirEntry) bool {
			return filepath.Ext(e.Name()) == extension || extension == ".py" && e.IsDir() && exists(filepath.Dir(script), e.Name(), "__init__.py")
		})
	}
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}
