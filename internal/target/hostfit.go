package target

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/servers/group"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
)

// This file adapts a bridge's command to the host that will run it.

// CheckFor returns an error if the host would expand a variable in the command into a credential. Every user of the
// machine can read a command line.
func (b *Bridge) CheckFor(file *config.File) error {
	filled := slices.Clone(b.Argv)
	for i, word := range b.Argv {
		names := file.Expands(word)
		if names != nil {
			filled[i] = strings.ReplaceAll(word, "${", "(")
		}
		if names != nil && b.Argv[max(i-1, 0)] == "--header" || slices.ContainsFunc(names, secret.IsCredential) || holdsSecret(filled[:i+1]...) ||
			slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "secret:") }) {
			return fault.Usage.Errorf(`%s would expand a variable that may hold a secret on mcpq's command line, where other users could read it; `+
				`name the server with "mcpq config add", and install that name`, file.Host)
		}
	}
	return nil
}

// FlagsFor returns the --max-name flag, if one is needed. Some hosts prefix each tool's name with the entry's name and limit the total length,
// so a group has to offer shorter names.
func (b *Bridge) FlagsFor(file *config.HostFile, entry string) ([]string, error) {
	switch room, isLimited := file.RoomForToolNames(entry); {
	case !isLimited || b.maxName <= max(room, 0):
		return nil, nil
	case room < group.ShortestMaxName:
		return nil, fault.Usage.Errorf("%s puts %q before each tool's name, which leaves too little room; choose a shorter --name", file.Host, entry)
	case slices.Contains(b.Argv[:b.FlagsEnd], "--max-name"):
		return nil, fault.Usage.Errorf("%s has room for names of %d characters after %q; lower --max-name, or leave it out", file.Host, room, entry)
	default:
		return []string{"--max-name", strconv.Itoa(room)}, nil
	}
}

// EnvFor returns the environment variables for the host's entry. A host that is started from a desktop lacks the PATH folders that version
// managers and Homebrew add in a shell. So the entry gets this process's PATH, followed by any folders that its own PATH already had.
func (b *Bridge) EnvFor(file *config.HostFile, entry string) []string {
	if !b.startsPrograms || runtime.GOOS == "windows" {
		return b.Env
	}
	var dirs []string
	add := func(path string, isWanted func(string) bool) {
		for _, dir := range filepath.SplitList(path) {
			if isWanted(dir) && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	add(os.Getenv("PATH"), func(dir string) bool { return filepath.IsAbs(dir) && file.Expands(dir) == nil })
	add(file.Variable(entry, "PATH"), func(dir string) bool { return dir != "" })
	return append(slices.Clip(b.Env), "PATH="+strings.Join(dirs, string(filepath.ListSeparator)))
}

// Obstacles returns a warning for each problem that may keep the entry from working in its host.
func (b *Bridge) Obstacles(file *config.HostFile, entry string) (lines []string) {
	if path := file.OffIn(entry); path != "" {
		lines = append(lines, fmt.Sprintf("%s will not start %q, which is off or not among the allowed servers in %s; allow it there", file.Host, entry, path))
	}
	var local []string
	variables := b.variablesInFlags()
	for _, e := range b.entries {
		variables = append(variables, e.Variables()...)
		if e.InProject() && !file.InProject() {
			local = append(local, e.Name)
		}
	}
	variables = slices.DeleteFunc(variables, func(name string) bool { return file.Variable(entry, name) != "" })
	lines = append(lines, b.problems...)
	if slices.Sort(variables); len(variables) > 0 {
		lines = append(lines, fmt.Sprintf(`%s may not pass on these variables: %s; add them to the env of %q, or use "mcpq secret" in their place`,
			file.Host, strings.Join(slices.Compact(variables), ", "), entry))
	}
	if local != nil {
		lines = append(lines, fmt.Sprintf("these servers are found only when %s runs in this project: %s", file.Host, strings.Join(local, ", ")))
	}
	return lines
}

// variablesInFlags returns the variables that the bridge's own --env and --header need.
func (b *Bridge) variablesInFlags() (names []string) {
	for i, value := range b.Argv[1:b.FlagsEnd] {
		switch flag := b.Argv[i]; {
		case flag == "--env" && !strings.Contains(value, "="):
			names = append(names, value)
		case flag == "--env", flag == "--header":
			for _, match := range regexp.MustCompile(`\$\{(?:env:)?(\w+)\}`).FindAllStringSubmatch(value, -1) {
				names = append(names, match[1])
			}
		}
	}
	return names
}

// noteProblems records why a server that the command line spells out may not start in a host.
func (b *Bridge) noteProblems(entry config.Settings, flags []Flag) {
	if manifest, isScript := strings.CutPrefix(entry.Alias, ScriptPrefix); isScript {
		if _, err := os.Stat(manifest); err != nil {
			b.problems = append(b.problems, "the manifest cannot be read: "+err.Error())
		}
	}
	setsPath := slices.ContainsFunc(entry.Env, func(pair string) bool { return nameOfVariable(pair) == "PATH" })
	if entry.Command != nil && !setsPath && !strings.ContainsAny(entry.Command[0], `/\$`) {
		if _, err := exec.LookPath(entry.Command[0]); err != nil {
			b.problems = append(b.problems, entry.Command[0]+" is not on your PATH; install it, and then run this again")
		}
	}
	for _, f := range flags {
		if f.Value != nil && (f.Name == "--header-command" && strings.HasPrefix(strings.Replace(*f.Value, "..", ".", 1), "./") || namesRelativeFile(*f.Value)) {
			b.problems = append(b.problems, f.Name+" has a relative path, and the host starts mcpq in another folder; give the full path")
		}
	}
}

func namesRelativeFile(text string) bool {
	_, path, namesFile := strings.Cut(text, "${file:")
	return namesFile && !filepath.IsAbs(path) && strings.IndexAny(path, "~$") != 0
}
