// Package export writes the files that offer a server to others: a launcher script for people, and a skill for agents. Each file contains a
// marker, and mcpq replaces or removes only files that have it.
package export

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/outfile"
	"mcpq/output"
)

const launcherMark = `Written by "mcpq export command", which may replace it.`

// A Launcher is a script that calls "mcpq run" with NameFlag and the script's own name, then Words, and then the script's arguments.
type Launcher struct {
	// Program is the path of mcpq. If that file no longer exists, the script uses mcpq from PATH.
	Program  string
	NameFlag string
	Words    []string
}

// Write writes the launcher and returns its path, which on Windows ends in .cmd.
func (l Launcher) Write(path string) (string, error) {
	text, err := l.shellScript(), error(nil)
	if runtime.GOOS == "windows" {
		if text, err = l.batchFile(); !strings.EqualFold(filepath.Ext(path), ".cmd") {
			path += ".cmd"
		}
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err != nil {
		return "", fault.Usage.Wrap(err)
	}
	return path, writeMarked(path, text, launcherMark, 0o777)
}

func (l Launcher) shellScript() string {
	return fmt.Sprintf("#!/bin/sh\n# %s\nprogram=%s\n[ -x \"$program\" ] || program=mcpq\nexec \"$program\" run %s \"${0##*/}\" %s \"$@\"\n",
		launcherMark, output.ShellWord(l.Program), l.NameFlag, output.ShellWords(l.Words...))
}

func (l Launcher) batchFile() (string, error) {
	var quoted []string
	for _, word := range append([]string{l.Program}, l.Words...) {
		if strings.ContainsAny(word, "\"\r\n") {
			return "", errors.New(`a .cmd file cannot hold a word with a quote or a line break; name the server with "mcpq config add", and export that name`)
		}
		backslashes := word[len(strings.TrimRight(word, `\`)):] // Double them, or they would escape the closing quote.
		quoted = append(quoted, `"`+strings.ReplaceAll(word, "%", "%%")+backslashes+`"`)
	}
	run := fmt.Sprintf(`run %s "%%~n0" %s %%*`, l.NameFlag, strings.Join(quoted[1:], " "))
	return strings.Join([]string{
		"@echo off", "rem " + launcherMark, "setlocal DisableDelayedExpansion", "if not exist " + quoted[0] + " goto onpath",
		quoted[0] + " " + run, "exit /b %errorlevel%", ":onpath", "mcpq " + run, "",
	}, "\r\n"), nil
}

// isMarked reports whether a file has the marker near its start. A program that merely contains the marker, such as mcpq itself, does not match.
func isMarked(text []byte, mark string) bool {
	const reach = 4096
	return bytes.Contains(text[:min(len(text), reach)], []byte(mark))
}

// checkMarked returns an error if path exists and was not written by mcpq.
func checkMarked(path, mark string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if text, err := outfile.ReadForEdit(path); err != nil || !isMarked(text, mark) {
		return fault.Usage.Errorf("%s is not a file that mcpq has written, and has been left as it is; name another, or remove it", path)
	}
	return nil
}

func writeMarked(path, text, mark string, perm fs.FileMode) error {
	if err := checkMarked(path, mark); err != nil {
		return err
	}
	return outfile.Write(path, perm, []byte(text))
}
