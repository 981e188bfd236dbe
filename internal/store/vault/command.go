package vault

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/system/child"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/secret"
)

// This file runs the commands that print secrets and headers.

const (
	// The timeout is longer at a terminal, where a person may be typing a passphrase.
	usualTimeout    = 30 * time.Second
	terminalTimeout = 2 * time.Minute
	// After this delay, mcpq tells the user which command it is waiting for.
	usualQuietTime    = time.Second
	terminalQuietTime = 15 * time.Second
)

// A Command is a shell command that prints credentials.
type Command struct {
	Line string
	Env  []string
	Dir  string
	// Label names the command in messages, since Line may contain a credential.
	Label string
	// Timeout, if set, overrides the default timeout.
	Timeout time.Duration
}

// WaitingForUser reports whether a command is running that may be asking at the terminal.
func (v *Vault) WaitingForUser() bool { return len(v.terminal) > 0 }

func (v *Vault) run(c Command) (string, error) {
	stdout, stderr := new(cappedBuffer), new(child.Stderr)
	spec := child.Spec{Argv: child.Shell(c.Line), Env: c.Env, Dir: c.Dir, Stdout: stdout, Stderr: stderr}
	run, timeout, quietTime := child.Run, usualTimeout, usualQuietTime
	if tty := child.OpenTerminal(); tty != nil {
		defer tty.Close()
		if err := v.terminal.Acquire(v.life); err != nil {
			return "", err
		}
		defer v.terminal.Release()
		run, timeout, quietTime = child.RunAtTerminal, terminalTimeout, terminalQuietTime
		if spec.Stdin = tty; isatty.IsTerminal(os.Stderr.Fd()) {
			spec.Stderr = os.Stderr // A prompt may be written there.
		}
	}
	timeout = cmp.Or(c.Timeout, timeout)
	ctx, cancel := context.WithTimeoutCause(v.life, timeout,
		fmt.Errorf("it did not end within %s; run it by hand to see what it waits for", units.FormatDuration(timeout)))
	defer cancel()
	defer time.AfterFunc(quietTime, func() { v.say("mcpq: waiting for " + c.Label) }).Stop()
	var value string
	err := run(ctx, spec)
	if err == nil {
		value, err = ValueOf(stdout.data)
	}
	if err == nil {
		return value, nil
	}
	if tail := stderr.Tail(); tail != "" {
		var printed secret.Set // With tracing such as "set -x", stderr may contain the secret too.
		printed.Add(string(stdout.data))
		err = fmt.Errorf("%w; its stderr ended with:\n  %s", err, strings.ReplaceAll(printed.Redact(tail), "\n", "\n  "))
	}
	return "", fault.NotRun(fault.Auth.Errorf("%s failed: %w", c.Label, err))
}

type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > MaxValue {
		return 0, textfile.TooLarge("its output", MaxValue)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
