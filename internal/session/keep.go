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

// This file has the sessions that commands start by themselves, for a server that is to be kept.

// maxKept stops a variable that differs in every command from filling the machine with servers.
const maxKept = 128

// Keep returns a session that will last for the job's idle time at least, and names the job itself.
// LoginID returns that of the server's stored login, if it has one.
func (s Starter) Keep(ctx context.Context, job Job, loginID func() string) (background.Slot, *background.Record, error) {
	login := loginID()
	slot, record, err := s.keepWith(ctx, job, login)
	// A session that began by logging in is under the wrong name for the next command, and has no state yet to lose.
	if now := loginID(); err == nil && now != login {
		if _, err = slot.StopIfRunning(ctx); err == nil {
			return s.keepWith(ctx, job, now)
		}
	}
	return slot, record, err
}

// nameAsKept names the job after all that its server is given.
func (j *Job) nameAsKept(login string) (background.Slot, error) {
	j.Fingerprint = j.Plan.Fingerprint()
	maps.Copy(j.Fingerprint, target.Fingerprint{"the login": home.Name(login), "the roots": home.Name(string(j.Roots)), "the version of mcpq": j.Version})
	j.Name = background.KeptName(j.label(), j.identity())
	return background.Named(j.Name)
}

// KeptState says whether Keep would find a session for the job. It starts nothing.
func KeptState(job Job, loginID func() string) (state target.RunState) {
	if !background.AnyKept(job.label()) { // That is far quicker to find out.
		return state
	}
	if slot, err := job.nameAsKept(loginID()); err == nil {
		record, _ := slot.Running() // Keep says what is wrong with one that cannot be read.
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

// makeRoom is for a server that has to be started. It says so if that is a second one, which will not have the first one's state.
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

// secondServerNote names what differs from the most similar of the entry's running servers, if it has any.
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
