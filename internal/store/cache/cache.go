// Package cache stores servers' lists, such as their tools, on disk. Groups, search, completion and consecutive calls reuse them.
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
	// maxFiles is the number of files at which the older half of the cache is removed.
	maxFiles = 10000
	// rewriteAfter is how long an unchanged list without a TTL is not rewritten, so that a series of calls does not store it every time.
	rewriteAfter = 30 * time.Second
)

// Entry is a cached list.
type Entry struct {
	Items []rawjson.Value
	Age   time.Duration
	// TTL is how long the server allows the list to be cached.
	TTL time.Duration
	// About is the server's description of itself when the list was fetched, if that was stored.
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

// decode reads all members in one pass, because each call of Get would scan the large list of items again.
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

// Save stores an entry with the current time. It ignores errors, since the cache is only an optimization.
func Save(entry Entry, key ...string) {
	path, err := pathOf(key)
	if err != nil {
		return
	}
	old, err := home.Load(path)
	if old != nil && err != nil { // A newer mcpq wrote the file, so leave it alone.
		return
	}
	array := rawjson.ArrayOf(entry.Items...)
	switch stored := decode(old); {
	case old == nil && filepath.Base(path)[0] == '0': // Prune for one new file in 16; doing so for each would be quadratic.
		prune(filepath.Dir(path))
	case entry.TTL == 0 && stored.TTL == 0 && stored.Age < rewriteAfter &&
		bytes.Equal(old.Get("items"), array) && bytes.Equal(stored.About, entry.About):
		return
	}
	_ = home.SaveQuickly(path, rawjson.NewObject().With("fetchedMs", rawjson.Int(time.Now().UnixMilli())).
		With("ttlMs", rawjson.Int(entry.TTL.Milliseconds())).With("about", entry.About).With("items", array))
}

// Lock takes a lock on a key, so that only one process at a time fetches its list.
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
