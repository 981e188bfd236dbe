package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/published"
	"mcpq/internal/setup"
	"mcpq/internal/store/config"
	"mcpq/internal/target"
	"mcpq/internal/wire/secret"
	"mcpq/output"
)

// This file has the interactive part of "config add --from": it prompts for the source's inputs, and asks for confirmation.

type sourceOptions struct {
	from, pkg   string
	inputs      []string
	remote, yes bool
}

func (o *sourceOptions) flags() []cli.Flag {
	return group("Source",
		notEmpty(&o.from, "from", "`SOURCE` add a published server from this source"),
		repeated(&o.inputs, "set", "`KEY=VALUE` set an input that the source declares; secret inputs go to the secret store"),
		notEmpty(&o.pkg, "package", "`TYPE` use the package of this type from a server.json: npm, pypi, oci, nuget or mcpb"),
		toggle(&o.remote, "remote", "use the remote URL from a server.json instead of a package"),
		toggle(&o.yes, "yes,y", "save without asking"),
	)
}

func (o *sourceOptions) reader(ctx context.Context, e *env, c *connectOptions, draft *setup.Draft) *published.Reader {
	inputs := &published.Inputs{Given: o.inputs, Store: func(label, value string) string {
		e.streams.Secrets.Add(value)
		return draft.AddSecret(label, value)
	}}
	stdin := e.streams.In
	if o.from == "-" {
		useTerminal(e)
	}
	if e.streams.Interactive() && !e.line.has("dry-run") {
		inputs.Ask = func(input published.Input) (string, error) {
			if o.yes && (!input.IsRequired || input.Default != nil) {
				return "", nil
			}
			return askInput(ctx, e, input)
		}
	}
	return &published.Reader{
		Name: draft.Name, Inputs: inputs, Package: o.pkg, Remote: o.remote, Registry: os.Getenv("MCPQ_REGISTRY"), Stdin: stdin,
		Transport:    new(target.Leaf).HTTPTransport,
		Find:         c.resolver(e).Finder().Find,
		Replaces:     draft.Replaces,
		BundleFolder: func(digest string) (string, error) { return c.editor(e).BundleFolder(draft.Name, digest) },
		Note:         func(line string) { e.streams.Notef("%s", published.Visible(line)) },
	}
}

// useTerminal switches the input stream to the terminal, so that the user can be prompted even though the source is piped to stdin.
func useTerminal(e *env) {
	if output.IsTerminal(e.streams.In) || !output.IsTerminal(e.streams.Err) {
		return
	}
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	if terminal, err := os.OpenFile(name, os.O_RDWR, 0); err == nil { // Without a terminal, the user must pass --set and --yes.
		e.streams.In = terminal
	}
}

func askInput(ctx context.Context, e *env, input published.Input) (string, error) {
	if input.Description != "" {
		e.streams.Say(published.Visible(fmt.Sprintf("%.300s", output.OneLine(input.Description))))
	}
	prompt := input.Name
	switch {
	case input.Choices != nil:
		prompt += " (" + strings.Join(input.Choices, ", ") + ")"
	case input.IsRepeated:
		prompt += " (one a line, and then an empty line)"
	case !input.IsRequired && input.Default == nil:
		prompt += " (optional)"
	}
	if input.Default != nil {
		prompt += " [" + strings.Join(input.Default, ", ") + "]"
	}
	if prompt = published.Visible(prompt) + ": "; input.IsSecret {
		text, err := e.terminal.ReadHidden(ctx, prompt)
		return strings.TrimRight(string(text), "\r\n"), notAdded(err)
	}
	line, err := e.streams.AskContext(ctx, prompt)
	return strings.TrimSpace(line), notAdded(err)
}

func notAdded(err error) error {
	if errors.Is(err, io.EOF) {
		return fault.Usage.Errorf("nothing was added")
	}
	return err
}

func (o *sourceOptions) askConsent(ctx context.Context, e *env, draft *setup.Draft, isUsersOwn bool) error {
	if !o.yes || !e.streams.Quiet {
		e.streams.Say(strings.Join(describeDraft(draft, isUsersOwn), "\n"))
	}
	switch {
	case o.yes:
		return nil
	case !e.streams.Interactive():
		return fault.Usage.Errorf("nothing was added, since there is no terminal to ask at; if you agree to the above, add --yes")
	}
	yes, err := e.terminal.Agrees(ctx, "Add it?")
	if err == nil && !yes {
		err = io.EOF
	}
	return notAdded(err)
}

// describeDraft describes the whole entry for the user to confirm. It redacts the command only if the entry is the user's own.
// In a third party's command, redaction could hide what will run.
func describeDraft(draft *setup.Draft, isUsersOwn bool) (lines []string) {
	s := draft.Server
	if s.Command != nil && s.Sandbox != nil {
		lines = append(lines, draft.Name+" will run this command, in a sandbox:", "  "+output.ShellWords(s.Command...))
	} else if s.Command != nil {
		lines = append(lines, draft.Name+" will run this command, with all your rights (add --sandbox to confine it):", "  "+output.ShellWords(s.Command...))
	}
	if s.URL != "" {
		lines = append(lines, draft.Name+" will connect to:", "  "+s.URL)
	}
	if s.HeaderCommand.Line != "" {
		lines = append(lines, "It will run this command for its headers, with all your rights:", "  "+s.HeaderCommand.Line)
	}
	examples := s.Examples()
	for _, pair := range slices.Concat(s.Env, s.Headers) {
		if i := strings.IndexAny(pair, "=:"); secret.IsCredential(pair[:i]) && !strings.Contains(pair, "${") && !slices.Contains(examples, pair[:i]) {
			pair = pair[:i+1] + secret.Mask
		}
		lines = append(lines, "  with "+pair)
	}
	var credentials secret.Set
	credentials.Add(s.OAuth.Get("clientSecret").Text())
	for key, value := range s.Encode().Without("command", "args", "url", "headerCommand", "env", "headers").Members() {
		lines = append(lines, "  "+key.Text()+": "+string(credentials.RedactJSON(value)))
	}
	if isUsersOwn {
		credentials.Add(secret.SpelledOut(secret.InWords(slices.Concat([]string{s.URL}, s.Command, s.Env, s.Headers)))...)
		credentials.Add(secret.InShellCommand(s.HeaderCommand.Line)...)
	}
	for i, line := range lines {
		if isUsersOwn {
			line = credentials.Redact(line)
		}
		lines[i] = published.Visible(line)
	}
	return lines
}

// missingRuntime returns a warning if the entry's program must be found on PATH and is not there.
func missingRuntime(s config.Settings) []string {
	if s.Command == nil || strings.ContainsAny(s.Command[0], `/\$`) {
		return nil
	}
	if _, err := exec.LookPath(s.Command[0]); err == nil {
		return nil
	}
	makers := map[string]string{"npx": "Node.js", "node": "Node.js", "uv": "uv", "uvx": "uv", "docker": "Docker", "dnx": "the .NET SDK", "python": "Python"}
	return []string{fmt.Sprintf("%s is not on your PATH; install %s before you use this server", s.Command[0], cmp.Or(makers[s.Command[0]], "it"))}
}
