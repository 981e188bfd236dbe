package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
)

// This file finds sessions by the names that users type, which may be those of kept servers.

// Stop stops the session of a name or else those that keep the server of that name, and reports whether there were any.
func Stop(ctx context.Context, name string) (stopped bool, err error) {
	slot, nameErr := background.Named(name)
	if nameErr == nil {
		stopped, err = slot.StopIfRunning(ctx)
	}
	if !stopped && err == nil {
		stopped, err = StopAll(ctx, background.KeptPrefix(name))
	}
	if !stopped {
		err = cmp.Or(nameErr, err)
	}
	return stopped, err
}

// StopAll stops together the sessions whose names begin with one of the prefixes, and reports whether there were any.
func StopAll(ctx context.Context, prefixes ...string) (stopped bool, err error) {
	records, err := background.All()
	records = slices.DeleteFunc(records, func(r background.Record) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Name, prefix) })
	})
	failures := make([]error, len(records))
	var all sync.WaitGroup
	for i, record := range records {
		all.Go(func() {
			slot, err := background.Named(record.Name)
			if failures[i] = err; err == nil {
				_, failures[i] = slot.StopIfRunning(ctx)
			}
		})
	}
	all.Wait()
	return len(records) > 0, cmp.Or(err, errors.Join(failures...))
}

// OpenLog opens the log of the session of a name, or else of the latest that has kept the server of that name.
func OpenLog(name string) (*os.File, error) {
	if slot, err := background.Named(name); err == nil {
		if log, err := os.Open(slot.LogPath()); !errors.Is(err, fs.ErrNotExist) {
			return log, err
		}
	}
	if slot, found := background.LatestKept(name); found {
		return os.Open(slot.LogPath())
	}
	return nil, fault.Usage.Errorf(`there has been no session %q; "mcpq session list" shows those that are running`, name)
}
