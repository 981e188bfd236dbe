package commands

import (
	"context"
	"io"
	"strconv"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/session"
	"mcpq/internal/store/background"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// This file implements session list, stop, restart and logs.

type stopOptions struct{ all bool }

func listSessions(ctx context.Context, e *env, o *outputOptions, words []string) error {
	printer, err := o.printer(e)
	if err == nil {
		err = e.line.expect(words, 0, 0)
	}
	if err != nil {
		return err
	}
	sessions, err := background.All()
	if err != nil {
		return err
	}
	rows := make([][]string, len(sessions))
	for i, s := range sessions {
		rows[i], sessions[i].Fingerprint = []string{s.Name, strconv.Itoa(s.PID), s.Started.Format(time.RFC3339), s.Server}, nil
	}
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(sessions))
	}
	return printer.Table([]string{"SESSION", "PID", "STARTED", "SERVER"}, rows)
}

func stopSessions(ctx context.Context, e *env, o *stopOptions, words []string) error {
	if o.all {
		if err := e.line.expect(words, 0, 0); err != nil {
			return err
		}
		_, err := session.StopAll(ctx, "")
		return err
	}
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	stopped, err := session.Stop(ctx, strings.TrimPrefix(words[0], target.SessionPrefix))
	if prefixes := keptMembers(e, words[0]); !stopped && prefixes != nil {
		stopped, err = session.StopAll(ctx, prefixes...)
	}
	if !stopped && err == nil {
		e.streams.Notef("session %q is not running", words[0])
	}
	return err
}

// keptMembers returns the name prefixes of the sessions that keep a group's members running. It returns nil if word does not name a group.
func keptMembers(e *env, word string) (prefixes []string) {
	ignore := func(string) {}
	plan, err := target.Resolver{Vault: e.vault, Warn: ignore}.Resolve(target.Ref{Word: word})
	if err != nil || !plan.IsGroup() {
		return nil
	}
	planner, _ := target.NewPlanner(plan, e.vault, ignore, nil) // A group that cannot be read has no members.
	for _, leaf := range planner.Current().Leaves() {
		prefixes = append(prefixes, background.KeptPrefix(leaf.Word))
	}
	return prefixes
}

func restartSession(ctx context.Context, e *env, _ *noOptions, words []string) error {
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	name := strings.TrimPrefix(words[0], target.SessionPrefix)
	return session.Restart(ctx, Version, name, append(keptMembers(e, words[0]), background.KeptPrefix(name)))
}

type logOptions struct {
	outputOptions
	follow bool
}

func printSessionLog(ctx context.Context, e *env, o *logOptions, words []string) error {
	if err := e.line.expect(words, 1, 1); err != nil {
		return err
	}
	printer, err := o.printer(e)
	if err != nil {
		return err
	}
	if o.follow && printer.Structured() {
		return fault.Usage.Errorf("--follow prints the log as it is, so it does not go with --json or --jq")
	}
	slot, log, err := session.OpenLog(strings.TrimPrefix(words[0], target.SessionPrefix))
	if err != nil {
		return err
	}
	defer log.Close()
	if o.follow {
		return output.WriteError(session.FollowLog(untilStdoutCloses(ctx, e), slot, log, e.streams.Out))
	}
	if !printer.Structured() {
		_, err = io.Copy(e.streams.Out, log)
		return output.WriteError(err)
	}
	text, err := io.ReadAll(log)
	if err != nil {
		return err
	}
	return printer.Value(ctx, rawjson.NewObject().WithText("log", string(text)))
}
