// Package commands implements mcpq's command line: it parses the arguments, defines each command's flags and help, and runs the
// command. Each command has a file, in which flags fill an options struct and a run function calls a lower package and prints
// the result. Protocol and connection logic belongs in those lower packages, and formatting in package output.
package commands

import (
	"cmp"
	"context"
	"os"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
	"mcpq/internal/store/vault"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/secret"
	"mcpq/output"
)

// Version is the version of mcpq.
const Version = "0.3.0"

// env holds the dependencies that every command is given. It is safe for concurrent use.
type env struct {
	streams  *output.Streams
	terminal *ask.Terminal
	line     commandLine
	shutdown *shutdown
	vault    *vault.Vault
	// hasCalled is set once a tool may have run.
	hasCalled atomic.Bool
}

// Main runs mcpq with the given arguments, which exclude the program name, and returns the exit code.
func Main(words []string, stdin, stdout, stderr *os.File) int {
	if len(words) == 1 && words[0] == sandbox.HelperCommand { // This comes first, so that the sandboxed command inherits none of the setup below.
		(&output.Streams{Err: stderr}).Fail(sandbox.RunHelper(), false)
		return fault.Usage.ExitCode()
	}
	streams := &output.Streams{In: stdin, Out: stdout, Err: stderr}
	e := &env{streams: streams, terminal: ask.NewTerminal(streams), shutdown: newShutdown(streams)}
	e.vault = vault.New(&streams.Secrets, streams.Say)
	var err error
	if e.line, err = scan(rootCommand(e, words), words); err == nil {
		err = e.shutdown.run(e.run)
	}
	if streams.ClearStatus(); err == nil {
		return 0
	}
	kind := fault.KindOf(err)
	if (kind == fault.Usage || kind == fault.Local) && e.hasCalled.Load() { // The exit code of these kinds promises that no tool was called.
		kind, err = fault.Output, fault.Output.Wrap(err)
	}
	if kind == fault.Usage { // A usage error may quote any argument, so redact the credentials among them.
		streams.Secrets.Add(secret.InWords(words)...)
	}
	if kind != fault.BrokenPipe {
		streams.Fail(err, e.line.has("json"))
	}
	return kind.ExitCode()
}

func (e *env) run(ctx context.Context) error {
	switch line := e.line; {
	case line.has("version"):
		return e.print("mcpq " + Version + "\n")
	case line.has("help") && line.has("confirm"): // Help exits 0, which a script that runs "ask --confirm" would read as a yes.
		return line.usageErrorf(`a MESSAGE that begins with "-" goes after "--"`)
	case line.has("help") && !line.asksForToolHelp():
		return e.print(usage(line.path))
	case line.command().Action == nil:
		e.streams.Say(usage(line.path))
		return output.Silent{Err: fault.Usage.Errorf("a command is needed")}
	default:
		if err := cmp.Or(line.apply(), e.checkFiles()); err != nil {
			return err
		}
		defer e.shutdown.closer(e.vault.Close)()
		return line.command().Action(&cli.Context{Context: ctx})
	}
}

func (e *env) print(text string) error { return (&output.Printer{Streams: e.streams}).Text(text) }

// action turns a run function into a cli.ActionFunc. The function gets its options and the positional arguments.
func action[Options any](e *env, o *Options, run func(ctx context.Context, e *env, o *Options, words []string) error) cli.ActionFunc {
	return func(c *cli.Context) error { return run(c.Context, e, o, e.line.positionals) }
}

// noOptions is the options type of a command that has no flags.
type noOptions struct{}
