package session

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
	"mcpq/internal/system/home"
	"mcpq/internal/target"
)

// This file manages the sessions that commands start automatically for a kept server (--keep).

// maxKept limits the number of kept servers. Without it, an environment variable that differs in every command would fill the
// machine with servers.
const maxKept = 128

// Keep joins or starts a session that lasts for at least the job's idle time. It chooses the session's name itself. The loginID
// function returns the ID of the server's stored login, if there is one.
func (s Starter) Keep(ctx context.Context, job Job, loginID func() string) (background.Slot, *background.Record, error) {
	login := loginID()
	slot, record, err := s.keepWith(ctx, job, login)
	// The session's name depends on the login, so the next command would not find a session whose start involved a login. The
	// server has no state yet, so it is safe to replace the session with one under the new name.
	if now := loginID(); err == nil && now != login {
		if _, err = slot.StopIfRunning(ctx); err == nil {
			return s.keepWith(ctx, job, now)
		}
	}
	return slot, record, err
}

// nameAsKept sets the job's fingerprint and name, which derive from everything that its server is given, and returns the slot for that name.
func (j *Job) nameAsKept(login string) (background.Slot, error) {
	j.Fingerprint = j.Plan.Fingerprint()
	maps.Copy(j.Fingerprint, target.Fingerprint{"the login": home.Name(login), "the roots": home.Name(string(j.Roots)), "the version of mcpq": j.Version})
	j.Name = background.KeptName(j.label(), j.identity())
	return background.Named(j.Name)
}

// KeptState reports whether Keep would find a running session for the job, and whether its server has been used. It starts nothing.
func KeptState(job Job, loginID func() string) (state target.RunState) {
	if !background.AnyKept(job.label()) { // This check is much cheaper than computing the fingerprint.
		return state
	}
	if slot, err := job.nameAsKept(loginID()); err == nil {
		record, _ := slot.Running() // Keep reports an unreadable record.
		state.IsRunning, state.WasUsed = record != nil, record != nil && slot.WasUsed()
	}
	return state
}

func (s Starter) keepWith(ctx context.Context, job Job, login string) (background.Slot, *background.Record, error) {
	slot, err := job.nameAsKept(login)
	if err == nil {
		err = s.makeRoom(slot, &job)
	}
	if err == nil {
		err = s.Start(ctx, &job)
	}
	if err != nil {
		return slot, nil, err
	}
	record, err := slot.Running()
	if record == nil && err == nil {
		err = fault.Connection.Errorf("the session that keeps %s ended at once; see %s", job.Plan, slot.LogPath())
	}
	return slot, record, err
}

// makeRoom prepares to start a kept server, unless it is already running. It enforces maxKept and removes old sessions' files.
// It warns if the entry already has a running server, because the new one will not have that server's state.
func (s Starter) makeRoom(slot background.Slot, job *Job) error {
	if running, err := slot.Running(); running != nil || err != nil {
		return err
	}
	kept, err := background.All()
	kept = slices.DeleteFunc(kept, func(r background.Record) bool { return !background.IsKept(r.Name) || r.Name == job.Name })
	if len(kept) >= maxKept {
		return fault.Usage.Errorf(`%d servers are being kept, which is the limit; see "mcpq session list", and stop some`, maxKept)
	}
	if line := secondServerNote(job, kept); line != "" {
		s.Warn(line)
	}
	background.ForgetOldKept()
	return err
}

// secondServerNote returns a warning that lists how the job differs from the most similar running server of the same entry. It
// returns "" if the entry has no running server.
func secondServerNote(job *Job, kept []background.Record) string {
	const mostShown = 5
	var nearest string
	var least []string
	for _, other := range kept {
		if things := job.Fingerprint.Differences(other.Fingerprint); other.Server == job.Plan.String() && (nearest == "" || len(things) < len(least)) {
			if nearest, least = other.Name, things; other.Version != job.Version {
				least = []string{"the version of mcpq"}
			}
		}
	}
	if nearest == "" {
		return ""
	}
	if len(least) > mostShown {
		least = append(least[:mostShown], fmt.Sprintf("and %d more", len(least)-mostShown))
	}
	return fmt.Sprintf("starting a second server for %s, without the state of session %s; what differs: %s", job.Plan, nearest, strings.Join(least, ", "))
}

func (j *Job) label() string {
	if j.Plan.Word == "" {
		return j.Plan.Command[0]
	}
	return j.Plan.String()
}
