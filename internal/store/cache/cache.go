// Package cache keeps lists on disk, for groups, search, completion and calls that follow each other.
package cache

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mcpq/internal/system/home"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	// Files beyond maxFiles are removed, the oldest first.
	maxFiles = 10000
	// rewriteAfter spares a run of calls the cost of storing the same list each time.
	rewriteAfter = 30 * time.Second
)

// Entry is a list as it was at some time.
type Entry struct {
	Items []rawjson.Value
	Age   time.Duration
	// TTL is how long its server allows it to be relied on.
	TTL time.Duration
	// About is what the server said of itself then, if that was kept.
	About rawjson.Value
}

func pathOf(key []string) (string, error) {
	dir, err := home.Cache()
	return filepath.Join(dir, "lists", home.Name(key...)+".json"), err
}

// Load returns the entry under a key, if there is one that can be read.
func Load(key ...string) (Entry, bool) {
	path, err := pathOf(key)
	var document rawjson.Value
	if err == nil {
		document, err = home.Load(path)
	}
	entry := decode(document)
	if err != nil || document == nil || entry.Age < 0 {
		return Entry{}, false
	}
	return entry, true
}

// decode passes over the items once, where asking for each member would do so every time.
func decode(document rawjson.Value) (entry Entry) {
	var fetched time.Time
	for name, value := range document.Members() {
		switch {
		case name.Is("fetchedMs"):
			fetched = time.UnixMilli(int64(value.Float()))
		case name.Is("ttlMs"):
			entry.TTL = mcp.Milliseconds(value)
		case name.Is("about"):
			entry.About = value
		case name.Is("items"):
			entry.Items = slices.Collect(value.Elements())
		}
	}
	entry.Age = time.Since(fetched)
	return entry
}

// Save stores an entry as of now, if it can. Nothing depends on that.
func Save(entry Entry, key ...string) {
	path, err := pathOf(key)
	if err != nil {
		return
	}
	old, err := home.Load(path)
	if old != nil && err != nil { // The file is a newer mcpq's, and is left alone.
		return
	}
	array := rawjson.ArrayOf(entry.Items...)
	switch stored := decode(old); {
	case old == nil && filepath.Base(path)[0] == '0': // Looking through the folder for every new file would be quadratic.
		prune(filepath.Dir(path))
	case entry.TTL == 0 && stored.TTL == 0 && stored.Age < rewriteAfter &&
		bytes.Equal(old.Get("items"), array) && bytes.Equal(stored.About, entry.About):
		return
	}
	_ = home.SaveQuickly(path, rawjson.NewObject().With("fetchedMs", rawjson.Int(time.Now().UnixMilli())).
		With("ttlMs", rawjson.Int(entry.TTL.Milliseconds())).With("about", entry.About).With("items", array))
}

// Lock lets one process at a time fetch what a key stands for.
func Lock(ctx context.Context, key ...string) (unlock func(), err error) {
	path, err := pathOf(key)
	if err != nil {
		return nil, err
	}
	return home.Lock(ctx, strings.TrimSuffix(path, ".json")+".lock", nil)
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir) // Without the folder, there is nothing to prune.
	if len(entries) < maxFiles {
		return
	}
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files[:len(files)/2] {
		_ = os.Remove(filepath.Join(dir, file.Name())) // The next pruning tries again.
	}
}
