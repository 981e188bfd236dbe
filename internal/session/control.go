package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/background"
	"mcpq/internal/target"
)

// This file stops and restarts sessions and reads their logs. The name that the user gives is that of a session or of a kept server.

// Stop stops the session called name. If there is none, it stops the sessions that keep the server called name. It reports
// whether it found any session.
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

// StopAll concurrently stops the sessions whose names begin with one of the prefixes, and reports whether there were any.
func StopAll(ctx context.Context, prefixes ...string) (stopped bool, err error) {
	records, err := background.All()
	records = withPrefixes(records, prefixes)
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

// Restart restarts the servers of the session called name. If there is none, it does so for the sessions whose names begin with
// one of the prefixes.
func Restart(ctx context.Context, version, name string, prefixes []string) error {
	all, err := background.All()
	if err != nil {
		return err
	}
	records := slices.DeleteFunc(slices.Clone(all), func(r background.Record) bool { return r.Name != name })
	if len(records) == 0 {
		records = withPrefixes(all, prefixes)
	}
	if len(records) == 0 {
		return fault.Connection.Errorf(`session %q is not running; start it with "mcpq session start"`, name)
	}
	for _, record := range records {
		if err := restart(ctx, version, &record); err != nil {
			return err
		}
	}
	return nil
}

// restart refuses a server whose entry has changed, because it would start again without the change, such as a new sandbox.
func restart(ctx context.Context, version string, record *background.Record) error {
	if err := record.CheckVersion(version); err != nil {
		return err
	}
	published := target.Published{Plan: new(target.Plan)}
	text, err := record.Plan(ctx)
	if err == nil {
		err = json.Unmarshal(text, &published)
	}
	if err = cmp.Or(err, published.CheckCurrent(record.Name)); err != nil {
		return err
	}
	return record.Restart(ctx)
}

func withPrefixes(records []background.Record, prefixes []string) []background.Record {
	return slices.DeleteFunc(records, func(r background.Record) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(r.Name, prefix) })
	})
}

// OpenLog opens the log of the session called name. If there is none, it opens the log of the latest session that kept the server called name.
func OpenLog(name string) (background.Slot, *os.File, error) {
	slot, err := background.Named(name)
	if err == nil {
		if log, err := os.Open(slot.LogPath()); !errors.Is(err, fs.ErrNotExist) {
			return slot, log, err
		}
	}
	slot, found := background.LatestKept(name)
	if !found {
		return slot, nil, fault.Usage.Errorf(`there is no log for a session %q; "mcpq session list" shows those that are running`, name)
	}
	log, err := os.Open(slot.LogPath())
	return slot, log, err
}

// FollowLog copies a session's log as it grows, until the session has ended.
func FollowLog(ctx context.Context, slot background.Slot, log *os.File, out io.Writer) error {
	const interval = 100 * time.Millisecond
	for copied := int64(0); ; {
		running, err := slot.AwaitSettled(ctx)
		if err != nil {
			return err
		}
		if info, err := log.Stat(); err == nil && info.Size() < copied { // TrimLog has left only lines that were already printed.
			copied = info.Size()
		}
		n, err := io.Copy(out, io.NewSectionReader(log, copied, math.MaxInt64-copied))
		if copied += n; err != nil || running == nil {
			return err
		}
		if err := wait.For(ctx, interval); err != nil {
			return err
		}
	}
}
