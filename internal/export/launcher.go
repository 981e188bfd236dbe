// Package export writes the files that offer a server to others: a launcher for people, and a skill for agents.
// Each file has a mark, and only a file with that mark is ever replaced or removed.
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

// A Launcher runs mcpq with some words, its own name after NameFlag, and then the words that it is given.
type Launcher struct {
	// Program is the path of mcpq. If that is gone, the one on PATH is used.
	Program  string
	NameFlag string
	Words    []string
}

// Write returns the path that it has written, which on Windows ends in .cmd.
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
		backslashes := word[len(strings.TrimRight(word, `\`)):] // They would escape the closing quote.
		quoted = append(quoted, `"`+strings.ReplaceAll(word, "%", "%%")+backslashes+`"`)
	}
	run := fmt.Sprintf(`run %s "%%~n0" %s %%*`, l.NameFlag, strings.Join(quoted[1:], " "))
	return strings.Join([]string{
		"@echo off", "rem " + launcherMark, "setlocal DisableDelayedExpansion", "if not exist " + quoted[0] + " goto onpath",
		quoted[0] + " " + run, "exit /b %errorlevel%", ":onpath", "mcpq " + run, "",
	}, "\r\n"), nil
}

// isMarked looks only at a file's beginning, so that a program which merely contains the mark is not taken for one.
func isMarked(text []byte, mark string) bool {
	const reach = 4096
	return bytes.Contains(text[:min(len(text), reach)], []byte(mark))
}

// checkMarked fails if something that mcpq has not written is at a path.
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
