package commands

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/internal/target"
	"mcpq/man"
	"mcpq/output"
)

// This file stops a command from writing to a file that it also uses for another input or output.

// A namedFile is a file that the command line names, or a standard stream that is redirected to one.
type namedFile struct {
	// role is the flag, argument or stream that refers to the file, for error messages.
	role string
	// path is empty for a standard stream. info is nil for a file that does not exist yet.
	path string
	info fs.FileInfo
	// isWritten is set for every output. isReplaced is also set if the output truncates or replaces the file.
	isWritten, isReplaced bool
}

func newNamedFile(role, path string) namedFile {
	info, _ := os.Stat(path) // Any error is reported when the file is opened.
	return namedFile{role: role, path: path, info: info}
}

func (f namedFile) isSame(other namedFile) bool {
	if f.info == nil && other.info == nil {
		return outfile.Resolve(f.path) == outfile.Resolve(other.path)
	}
	return os.SameFile(f.info, other.info) && f.info.Mode().IsRegular()
}

// mayShare reports whether two outputs can use the same file: either both append to it, or they are --trace and --trace-host,
// which take turns to write.
func (f namedFile) mayShare(other namedFile) bool {
	isTrace := func(f namedFile) bool { return strings.HasPrefix(f.role, "--trace") }
	return f.isWritten && other.isWritten && !f.isReplaced && !other.isReplaced || isTrace(f) && isTrace(other)
}

// checkFiles returns an error if the command would write to a file that it also uses for something else.
func (e *env) checkFiles() error {
	files := e.line.files()
	if !slices.ContainsFunc(files, func(f namedFile) bool { return f.isWritten }) && e.line.command().Name != "batch" {
		return nil // Only batch still reads while it prints.
	}
	return checkApart(append(files, e.redirectedFiles()...))
}

// protectFiles keeps the files that a printer names by itself from replacing the command's other files.
func (e *env) protectFiles(p *output.Printer) error {
	if p.Path == "" {
		return nil
	}
	files := slices.DeleteFunc(append(e.line.files(), e.redirectedFiles()...), func(f namedFile) bool { return f.role == "--output" })
	p.InUse = func(path string) bool { return slices.ContainsFunc(files, newNamedFile("", path).isSame) }
	if p.SavesInFolder() && !p.Structured() && e.line.command().Name != "batch" {
		return nil // Only blocks are written.
	}
	for _, path := range p.ImpliedFiles() {
		if i := slices.IndexFunc(files, newNamedFile("", path).isSame); i >= 0 {
			return sameFileError("--output ("+path+")", files[i].role)
		}
	}
	return nil
}

func (e *env) redirectedFiles() (files []namedFile) {
	for role, stream := range map[string]*os.File{"stdin": e.streams.In, "stdout": e.streams.Out, "stderr": e.streams.Err} {
		if info, err := stream.Stat(); err == nil && info.Mode().IsRegular() {
			files = append(files, namedFile{role: role, info: info, isWritten: stream != e.streams.In})
		}
	}
	return files
}

func checkApart(files []namedFile) error {
	for i, f := range files {
		for j, other := range files {
			if i != j && f.isWritten && !f.mayShare(other) && f.isSame(other) {
				return sameFileError(f.role, other.role)
			}
		}
	}
	return nil
}

func sameFileError(written, other string) error {
	return fault.Usage.Errorf("%s and %s are the same file, which has been left as it is; name another file for %s", written, other, strings.Fields(written)[0])
}

// files returns the files that the flags and positional arguments name.
func (l commandLine) files() (files []namedFile) {
	for i, word := range l.flags {
		flag, path, _ := strings.Cut(word, "=")
		definition := findFlag(l.command().Flags, flag)
		switch {
		case definition == nil, path == "", path == "-", flag == "--pin" && l.command().Name == "snapshot": // snapshot may overwrite its own pin file, to update it.
		case !isRepeatable(definition) && slices.ContainsFunc(l.flags[i+1:], func(later string) bool { return strings.HasPrefix(later, flag+"=") }):
		case flag == "--args" && path[0] == '@':
			files = append(files, newNamedFile(flag, path[1:]))
		case flag == "--answer" && args.FileOf(path) != "":
			files = append(files, newNamedFile(flag, args.FileOf(path)))
		case man.Describe(definition).Placeholder == "FILE":
			f := newNamedFile(flag, path)
			f.isWritten = slices.Contains([]string{"--output", "--junit", "--journal", "--cursor-file", "--trace", "--trace-host", "--record", "--access-log"}, flag)
			f.isReplaced = f.isWritten && flag != "--record" && flag != "--access-log" && !outfile.IsStream(path)
			files = append(files, f)
		}
	}
	for _, word := range l.positionals {
		path := args.FileOf(word)
		if strings.HasPrefix(word, target.ScriptPrefix) || strings.HasPrefix(word, target.ReplayPrefix) {
			_, path, _ = strings.Cut(word, ":")
		} else if l.command().Name == "diff" || l.command().Name == "show" && word != "-" {
			path = word
		}
		if path != "" {
			files = append(files, newNamedFile(strconv.Quote(word), path))
		}
	}
	return files
}
