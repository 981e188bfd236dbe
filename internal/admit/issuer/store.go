package issuer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// rereadAfter is how long logins are cached, and so how long a replica may still accept a login that another replica has revoked.
const rereadAfter = 500 * time.Millisecond

// A store keeps each account's logins in a file of its own. It is safe for concurrent use, by many processes.
type store struct {
	dir  string
	warn func(string)
	// recent caches a *reading for each account. A cached reading is never modified.
	recent sync.Map
}

type reading struct {
	*logins
	at time.Time
}

// openStore opens the state folder, and deletes the files that are so old that all their logins must have expired.
// This is how the files of removed callers are cleaned up.
func openStore(ctx context.Context, dir string, warn func(string)) (*store, error) {
	s := &store{dir: dir, warn: warn}
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".json" && time.Since(info.ModTime()) > refreshLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // A leftover file is harmless.
		}
	}
	return s, home.Unwritable(err)
}

func (s *store) lock(ctx context.Context) (unlock func(), err error) {
	return home.Lock(ctx, filepath.Join(s.dir, "lock"), nil)
}

func (s *store) path(account string) string { return filepath.Join(s.dir, account+".json") }

func (s *store) read(account string) (*logins, error) {
	all := new(logins)
	document, err := home.Load(s.path(account))
	if err == nil && document != nil && (document.Decode(all) != nil || !all.isWhole()) {
		err = fmt.Errorf("%s is damaged; delete it", s.path(account))
	}
	return all, err
}

// holds reports whether an account's logins satisfy a condition. It uses the cache only for a positive answer.
// Otherwise it rereads the file, which another replica may have just written.
func (s *store) holds(account string, condition func(*logins) bool) bool {
	known, _ := s.recent.Load(account)
	if last, ok := known.(*reading); ok && time.Since(last.at) < rereadAfter && condition(last.logins) {
		return true
	}
	began := time.Now()
	all, err := s.read(account)
	if err != nil {
		s.warn(err.Error())
		return false
	}
	if known == nil {
		s.recent.LoadOrStore(account, &reading{all, began})
	} else {
		s.recent.CompareAndSwap(account, known, &reading{all, began}) // Do not overwrite a newer entry that was stored during the read.
	}
	return condition(all)
}

func (s *store) change(ctx context.Context, account string, change func(*logins)) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	all, err := s.read(account)
	if err != nil {
		return err
	}
	all.prune()
	change(all)
	if err := home.Save(s.path(account), rawjson.Of(all)); err != nil {
		return err
	}
	s.recent.Store(account, &reading{all, time.Now()})
	return nil
}
