package session

// This file has the sessions that commands start by themselves, for a server that is to be kept.

import (
	"context"
	"encoding/json"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/background"
	"mcpq/internal/system/home"
	"mcpq/internal/target"
)

// maxKept stops a variable that differs in every command from filling the machine with servers.
const maxKept = 128

// A Keeper finds the session for a job, or starts it. It names the job itself.
type Keeper struct {
	Job       Job
	ServeArgs []string
	// LoginID returns that of the server's stored login, if it has one.
	LoginID func() string
	// LogIn is as in Job.Start.
	LogIn func() error
}

// Keep returns a session that will last for the job's idle time at least.
func (k Keeper) Keep(ctx context.Context) (background.Slot, *background.Record, error) {
	login := k.LoginID()
	slot, record, err := k.start(ctx, login)
	// A session that began by logging in is under the wrong name for the next command, and has no state yet to lose.
	if now := k.LoginID(); err == nil && now != login {
		if _, err = slot.StopIfRunning(ctx); err == nil {
			return k.start(ctx, now)
		}
	}
	return slot, record, err
}

func (k Keeper) start(ctx context.Context, login string) (background.Slot, *background.Record, error) {
	job := k.Job
	job.Name = background.KeptName(job.label(), job.keptIdentity(login))
	slot, err := background.Named(job.Name)
	if err == nil {
		err = makeRoom(slot)
	}
	if err == nil {
		err = job.Start(ctx, k.ServeArgs, k.LogIn)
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

func makeRoom(slot background.Slot) error {
	if running, err := slot.Running(); running != nil || err != nil {
		return err
	}
	all, err := background.All()
	if len(slices.DeleteFunc(all, func(r background.Record) bool { return !background.IsKept(r.Name) })) >= maxKept {
		return fault.Usage.Errorf(`%d servers are being kept, which is the limit; see "mcpq session list", and stop some`, maxKept)
	}
	background.ForgetOldKept()
	return err
}

func (j *Job) label() string {
	if j.Plan.Word == "" {
		return j.Plan.Command[0]
	}
	return j.Plan.String()
}

// keptIdentity is a digest of all that a server could behave differently for.
func (j *Job) keptIdentity(login string) string {
	server := *j.Plan
	server.ConnectTimeout = 0        // That is over by the time of a later command.
	whole, _ := json.Marshal(server) // A Server is plain data.
	return home.Name(target.Surroundings(), string(whole), login, string(j.Roots))
}
