package config

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// This file finds the folders of the current project.

// projectFolders returns the current folder and, if that is in a repository, each one above it up to the repository's root.
func projectFolders() []string {
	current, err := os.Getwd()
	if err != nil {
		return nil
	}
	if dirs := upToRepository(current); dirs != nil {
		return dirs
	}
	if resolved, err := filepath.EvalSymlinks(current); err == nil && resolved != current { // A link may lead into a repository.
		if dirs := upToRepository(resolved); dirs != nil {
			return append([]string{current}, dirs[1:]...)
		}
	}
	return []string{current}
}

func upToRepository(dir string) (dirs []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dirs
		}
	}
	return nil
}

// foldersAbove returns the project's parent folders, which Claude Code also searches. It stops before the first world-writable folder.
func foldersAbove(projects []string) (dirs []string) {
	if projects == nil {
		return nil
	}
	for dir := filepath.Dir(projects[len(projects)-1]); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || runtime.GOOS != "windows" && info.Mode().Perm()&0o002 != 0 {
			break
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// ofProject returns the members of a document's "projects" object that apply to the current project. Claude Code keys them by
// the real path of the main checkout.
func ofProject(document rawjson.Value, projects []string) (found []rawjson.Value) {
	all := document.Get("projects")
	if all == nil || projects == nil {
		return nil
	}
	root := projects[len(projects)-1]
	var keys []string
	for _, dir := range []string{projects[0], root, mainCheckout(root)} {
		resolved, _ := filepath.EvalSymlinks(dir) // A missing folder gives "", which is skipped.
		for _, key := range []string{filepath.ToSlash(dir), filepath.ToSlash(resolved)} {
			if key != "" && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	for _, key := range keys {
		if local := all.Get(key); local != nil {
			found = append(found, local)
		}
	}
	return found
}

// mainCheckout returns the main checkout if root is a Git worktree, and root otherwise. The main repository must list the
// worktree too, because a crafted .git file could point to any of the user's repositories.
func mainCheckout(root string) string {
	follow := func(file, prefix string) string {
		if !isFile(file) {
			return ""
		}
		line, _ := textfile.ReadLine(file) // An unreadable file fails the checks below.
		if path := strings.TrimPrefix(line, prefix); filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(filepath.Dir(file), strings.TrimPrefix(line, prefix))
	}
	marker := filepath.Join(root, ".git")
	record := follow(marker, "gitdir: ")
	if record == "" || filepath.Base(filepath.Dir(record)) != "worktrees" {
		return root
	}
	ours, err := os.Stat(marker)
	recorded, recordErr := os.Stat(follow(filepath.Join(record, "gitdir"), ""))
	if err != nil || recordErr != nil || !os.SameFile(ours, recorded) {
		return root
	}
	return filepath.Dir(filepath.Dir(filepath.Dir(record)))
}
