package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"mcpq/internal/base/backlog"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/servers/local"
	"mcpq/internal/system/asksocket"
	"mcpq/internal/system/child"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/rawjson"
)

// runner holds what the commands of one manifest have in common.
type runner struct {
	Options
	dir                       string
	maxOutput, maxConcurrency int
	answerTimeout             time.Duration
	slots                     *slots
	askListener               *asksocket.Listener
	// programs lists each command's program, directory and environment, for MissingPrograms.
	programs []child.Spec
}

func (r *runner) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

func (r *runner) environment(ctx context.Context) ([]string, error) {
	if r.Fill == nil {
		return slices.Clone(r.Env), nil
	}
	return r.Fill(ctx, r.Env)
}

// confinement returns the sandbox policy, extended with the program and socket that "mcpq ask" needs. It returns nil if there is no sandbox.
func (r *runner) confinement() *sandbox.Policy {
	if r.Sandbox == nil {
		return nil
	}
	p := *r.Sandbox
	if self, err := os.Executable(); err == nil {
		p.Programs = []string{self}
	}
	p.Sockets = r.askListener.Files()
	return &p
}

func (r *runner) redact(text string) string {
	if r.Redact == nil {
		return text
	}
	return r.Redact(text)
}

// commandFailure is a command that was refused, or that ran and failed.
type commandFailure struct{ reason, stderr string }

func (f *commandFailure) Error() string {
	if f.stderr == "" {
		return f.reason
	}
	return f.stderr + "\n" + f.reason
}

// result returns the failure as a tool result. It includes stdout, because many commands print their errors there.
func (f *commandFailure) result(stdout []byte) rawjson.Value {
	result := local.Failure("%v", f)
	if len(bytes.TrimSpace(stdout)) == 0 {
		return result
	}
	return result.With("content", rawjson.ArrayOf(local.Text(string(stdout)), local.Text(f.Error())))
}

// run returns the command's stdout. Each line of its stderr goes to report, which may be nil.
func (c *command) run(ctx context.Context, arguments rawjson.Value, report local.Reporter) ([]byte, error) {
	spec, err := c.spec(arguments)
	if err != nil {
		return nil, &commandFailure{reason: err.Error()}
	}
	if err := c.confirm(ctx, arguments); err != nil {
		return nil, err
	}
	env, err := c.runner.environment(ctx)
	if err != nil {
		return nil, fault.Describe(fault.NotRun(err))
	}
	spec.Env, spec.Withheld = append(env, spec.Env...), c.runner.Withheld
	who := local.CallerOf(ctx).Name
	if err := c.runner.slots.acquire(ctx, who, c.runner.maxConcurrency); err != nil {
		return nil, err
	}
	defer c.runner.slots.release(who)
	backlog.Of(ctx).AwaitReaders(ctx)
	return c.execute(ctx, spec, report)
}

func (c *command) execute(ctx context.Context, spec child.Spec, report local.Reporter) ([]byte, error) {
	ctx, stop := c.withTimeout(ctx)
	defer stop(nil)
	questions := &inquiry{runner: c.runner, stop: stop}
	spec.Env = append(spec.Env, "MCPQ_CALLER="+local.CallerOf(ctx).Label()) // Set even if empty, so that mcpq's own value is not inherited.
	spec.Env = append(spec.Env, questions.variables(ctx)...)
	spec.Sandbox = c.runner.confinement()
	arrival := backlog.Of(ctx).NewArrival()
	defer arrival.Done()
	stdout := &cappedOutput{limit: c.runner.maxOutput, stop: stop, awaitRoom: func(size int) { arrival.Add(ctx, size) }}
	stderr := c.runner.reportingStderr(report)
	spec.Stdout, spec.Stderr = stdout, stderr
	err := child.Run(ctx, spec)
	if limit, hit := errors.AsType[*commandFailure](context.Cause(ctx)); hit {
		return nil, &commandFailure{limit.reason, c.runner.redact(stderr.Tail())}
	}
	code, status := 0, "exit status 0"
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		code, status, err = exit.ExitCode(), exit.Error(), nil
	}
	switch undeclared := questions.undeclared.Load(); {
	case err != nil || code >= 0 && slices.Contains(c.okExit, uint32(code)):
		return stdout.data, err
	case undeclared != nil && code == fault.Input.ExitCode(): // The command has passed on the failure of "mcpq ask".
		return nil, undeclared
	default:
		if spec.Sandbox != nil {
			status += "; " + spec.Sandbox.Hint()
		}
		return []byte(c.runner.redact(string(stdout.data))), &commandFailure{status, c.runner.redact(stderr.Tail())}
	}
}

func (c *command) withTimeout(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	if c.timeout > 0 {
		go func() {
			if wait.For(ctx, c.timeout) == nil {
				stop(&commandFailure{reason: "timed out after " + units.FormatDuration(c.timeout)})
			}
		}()
	}
	return ctx, stop
}

func (r *runner) reportingStderr(report local.Reporter) *child.Stderr {
	stderr, lines := new(child.Stderr), 0
	if report != nil {
		stderr.OnLine = func(line string) {
			lines++
			report(lines, 0, r.redact(line))
		}
	}
	return stderr
}

// cappedOutput stops a command that prints too much.
type cappedOutput struct {
	data  []byte
	limit int
	stop  context.CancelCauseFunc
	// awaitRoom applies backpressure: it blocks the command's output while a proxy is buffering too many responses.
	awaitRoom func(size int)
}

func (o *cappedOutput) Write(p []byte) (int, error) {
	if len(o.data)+len(p) > o.limit {
		failure := &commandFailure{reason: fmt.Sprintf(`the output is larger than "maxOutput", which is %s`, units.FormatSize(o.limit))}
		o.stop(failure)
		return 0, failure
	}
	o.awaitRoom(len(p))
	o.data = append(o.data, p...)
	return len(p), nil
}
