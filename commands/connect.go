package commands

// This file turns the connection flags into the Resolver and Opener of package target.

import (
	"context"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/recording"
	"mcpq/internal/system/trace"
	"mcpq/internal/target"
	"mcpq/man"
	"mcpq/output"
)

func (o *connectOptions) resolver(e *env) target.Resolver {
	if o.many != nil {
		return *o.many
	}
	return target.Resolver{
		ConfigFile: o.configFile, Overrides: o.Overrides, LoggingIn: e.line.command().Name == "login",
		Vault: e.vault, Warn: e.streams.Warn,
	}
}

// resolveOnly resolves SERVER for a command that takes no other positional argument.
func (o *connectOptions) resolveOnly(e *env, words []string) (*target.Plan, error) {
	ref, _, err := e.line.splitServer(words, 0, 0)
	if err != nil {
		return nil, err
	}
	return o.resolver(e).Resolve(ref)
}

func (o *connectOptions) mayLogIn(e *env) bool { return o.forceLogin || e.streams.Interactive() }

// withRoute opens a route to a server, calls use, and closes the route.
func (o *connectOptions) withRoute(ctx context.Context, e *env, s *target.Plan, interactive bool, use func(*target.Route) error) error {
	route, err := o.open(ctx, e, s, interactive)
	if err != nil {
		return err
	}
	defer e.shutdown.closer(route.Close)()
	return use(route)
}

// open returns a route, which the caller must close. If interactive is set, a browser login is allowed.
func (o *connectOptions) open(ctx context.Context, e *env, s *target.Plan, interactive bool) (*target.Route, error) {
	opener, err := o.opener(e, interactive)
	if err != nil {
		return nil, err
	}
	return opener.Open(ctx, s)
}

func (o *connectOptions) opener(e *env, interactive bool) (*target.Opener, error) {
	if o.files.once.Do(func() { o.files.err = o.openFiles(e.streams) }); o.files.err != nil {
		return nil, o.files.err
	}
	var onStray func([]byte)
	if o.strict {
		onStray = o.strays.Record
	}
	return &target.Opener{
		OnStray: onStray, Version: Version, Streams: e.streams, Vault: e.vault, Verbose: o.verbose, ShowHTTP: o.verbose && !o.isSession,
		Trace: o.files.trace, Record: o.files.record, NameSetting: flagFor,
		WithoutRules: o.withoutRules, WithoutPins: o.withoutPins,
		StopsServersQuickly: !o.forHosts && !o.isSession,
		ForHosts:            o.forHosts, Live: o.live, Within: o.within, Keeping: o.keeping(e), Offline: o.offline, Hidden: &o.hidden, ConfigFile: o.configFile,
		Login: target.LoginOptions{
			Interactive: interactive && !o.noLogin, NoBrowser: o.noBrowser, Timeout: o.loginTimeout,
			Paste: o.paste(e), Command: loginAdvice(e.line.loginFlags()),
		},
	}, nil
}

func (o *connectOptions) openFiles(streams *output.Streams) (err error) {
	if o.files.trace, err = openTrace(streams, "--trace", o.traceFile); err != nil || o.recordFile == "" {
		return err
	}
	if o.files.record, err = recording.Append(o.recordFile, &streams.Secrets, streams.Warn); err != nil {
		return fault.Usage.Errorf("--record: %w", err)
	}
	return nil
}

func openTrace(streams *output.Streams, flag, path string) (*trace.File, error) {
	switch path {
	case "":
		return nil, nil
	case "-":
		return trace.New(streams.Err, &streams.Secrets, streams.Warn), nil
	}
	file, err := trace.Open(path)
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", flag, err)
	}
	return trace.New(file, &streams.Secrets, streams.Warn), nil
}

// paste returns a function that reads a pasted redirect URL from stdin, or nil if stdin may have another use. It reads stdin
// for "login --no-browser", and on a terminal for either login or --no-browser.
func (o *connectOptions) paste(e *env) func(context.Context) (string, error) {
	if isLogin := e.line.command().Name == "login"; isLogin && o.noBrowser || (isLogin || o.noBrowser) && e.streams.Interactive() {
		return e.terminal.ReadLine
	}
	return nil
}

func withoutValue(header string) string {
	name, _, _ := strings.Cut(header, ":")
	return name + ": ..."
}

// loginAdvice returns a function that gives the "mcpq login" command to suggest for a server.
func loginAdvice(flags []string) func(server string) string {
	return func(server string) string { // Any secret in server is redacted when the command is printed.
		return output.ShellWords(append([]string{"mcpq", "login", server}, flags...)...)
	}
}

// loginFlags returns the flags that select the login and reach the server.
func (l commandLine) loginFlags() (words []string) {
	for _, flag := range l.flags {
		name, value, _ := strings.Cut(flag, "=")
		definition := findFlag(l.command().Flags, name)
		switch {
		case definition == nil, name == "--login", name == "--no-login":
		case name == "--header" && !strings.Contains(value, "${"): // Any header may be a credential.
			words = append(words, "-H", withoutValue(value))
		case man.Describe(definition).Heading != man.LoginFlags &&
			!slices.Contains([]string{"--config", "--header", "--header-file", "--header-command", "--cacert", "--cert", "--key", "--allow-http"}, name):
		case takesValue(definition):
			words = append(words, name, value)
		case value == "true":
			words = append(words, name)
		}
	}
	return words
}
