package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/completions"
	"mcpq/internal/arguments/spelling"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/client"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/man"
)

// These flags affect how run parses the rest of its command line.
const (
	toolFlag = "tool"
	// A launcher (a script written by "mcpq export command") passes its own name with nameFlag, and each word of its server's
	// command with commandFlag.
	nameFlag    = "launcher"
	commandFlag = "launcher-word"
)

type runOptions struct {
	callOptions
	shell string
}

func runCommand(e *env) *cli.Command {
	return new(runOptions).command(e)
}

func (o *runOptions) command(e *env) *cli.Command {
	return &cli.Command{
		Name: "run", Usage: "call a tool, giving its arguments as flags", ArgsUsage: "SERVER [TOOL [--ARGUMENT VALUE]...]",
		UsageText: `mcpq run demo
mcpq run demo add --help
mcpq run demo add --a 1 --b 2 -q data.sum`,
		Description: "Works like \"mcpq call\", but takes the tool's arguments as flags. Without TOOL, lists the server's tools.\n\n" +
			"Write a boolean as --x or --no-x, an array by repeating the flag, and a nested field as --a.b. " +
			`The k=v arguments of "mcpq call" also work. ` +
			"In the names of tools and arguments, \"-\" and \"_\" are interchangeable, and --per-page also matches perPage.\n\n" +
			"mcpq's own flags also work after TOOL. If the tool has an argument with the same name, the flag goes to the tool. " +
			"Write --mcpq-NAME to set mcpq's flag instead.",
		Flags: slices.Concat(group("Arguments", text(new(string), toolFlag, "`NAME` the tool to call; use this instead of TOOL if the name begins with a hyphen")), o.flags(e),
			group("", text(new(string), nameFlag, "`NAME` "), repeated(new([]string), commandFlag, "`WORD` "), choice(&o.shell, "completion", "", completions.Shells()...))),
		SkipFlagParsing: true, Action: action(e, new(noOptions), runRun),
	}
}

// A runner is one execution of run. It may parse the command line more than once, as it learns the tool's schema.
type runner struct {
	runLine
	env *env
	// name is the name of the launcher that started this command, or empty.
	name string
}

func runRun(ctx context.Context, e *env, _ *noOptions, words []string) (err error) {
	r := &runner{env: e}
	r.runLine, err = splitRunLine(e.line.path, words)
	r.head.flags = slices.Concat(e.line.flags, r.head.flags)
	if r.name = cmp.Or(r.head.values(nameFlag)...); r.name != "" {
		e.streams.Program = r.name
	}
	switch e.line = r.head; {
	case err != nil:
		return err
	case r.head.positionals == nil && r.head.tail == nil && r.head.has("help"):
		return e.print(usage(r.head.path))
	case r.name != "" && r.tool == completeName:
		return runComplete(ctx, e, nil, completions.Within(append([]string{"run"}, words[:len(words)-len(r.rest)-1]...), r.rest))
	case !r.hasTool:
		return r.overview(ctx)
	}
	if err = r.call(ctx); errors.Is(err, errUnknownTool) && r.tool == "help" { // "help" asks for help, unless the server has a tool of that name.
		if r.head.flags = append(r.head.flags, "--help=true"); len(r.rest) == 0 {
			return r.overview(ctx)
		}
		r.tool, r.rest = r.rest[0], r.rest[1:]
		return r.call(ctx)
	}
	return err
}

// options makes line the current command line, and parses its flags into new options.
func (r *runner) options(line commandLine) (*runOptions, target.Ref, error) {
	o := new(runOptions)
	line.path, r.env.streams.Quiet = []*cli.Command{line.path[0], o.command(r.env)}, false
	r.env.line = line
	ref, _, err := line.splitServer(line.positionals, 0, 0)
	return o, ref, cmp.Or(err, line.apply())
}

// misreadError reports that the words after TOOL parse differently under the server's current tool definition than was assumed.
type misreadError struct{ tool rawjson.Value }

func (misreadError) Error() string {
	return "the tool has changed while it was being called; try again"
}

// call calls the tool. It guesses which flags after TOOL are mcpq's, and connects a second time only if the guess was wrong. If
// a wrong guess could change which server is reached, or how, it fetches the tool's definition first.
func (r *runner) call(ctx context.Context) (err error) {
	guess := r.classify(nil)
	var tool rawjson.Value
	switch mustAsk := guess.mistake != nil || slices.ContainsFunc(guess.own, func(f ownFlag) bool { return !isCertain(f) && r.isForConnecting(f) }); {
	case r.with(guess, isAny).has("help"), mustAsk:
		if tool, err = r.fetchDefinition(ctx, guess); err != nil {
			return err
		}
	case slices.ContainsFunc(guess.own, func(f ownFlag) bool { return !isCertain(f) }):
		tool, _ = r.find(ctx, r.with(guess, isCertain), true) // On a cache miss, fall back to the guess.
	}
	isConnected, err := r.attempt(ctx, tool)
	misread, isMisread := errors.AsType[misreadError](err)
	// The rejected flag may have been meant for the tool.
	if !isConnected && tool == nil && fault.KindOf(err).ExitCode() == fault.Usage.ExitCode() && len(guess.own) > 0 {
		misread.tool, _ = r.fetchDefinition(ctx, guess) // The first failure is the one to report.
		isMisread = misread.tool != nil
	}
	if isMisread {
		_, err = r.attempt(ctx, misread.tool)
	}
	return err
}

func (r *runner) isForConnecting(f ownFlag) bool {
	definition := findFlag(r.head.command().Flags, f.name())
	return definition != nil && !slices.Contains([]string{"Output", "Loops", "Arguments"}, man.Describe(definition).Heading)
}

// fetchDefinition fetches the tool's definition. It first tries without the flags that might belong to the tool, and then with them. It
// never starts a server outside the sandbox if a sandbox flag might be mcpq's, and never applies a flag that might be another
// flag's value.
func (r *runner) fetchDefinition(ctx context.Context, guess runWords) (rawjson.Value, error) {
	cautious, full := r.with(guess, isCertain), r.with(guess, func(f ownFlag) bool { return isCertain(f) || !f.mayBeValue && r.isForConnecting(f) })
	for _, flag := range guess.own {
		if slices.Contains([]string{"--sandbox", "--allow-read", "--allow-write", "--allow-net"}, flag.name()) {
			cautious.flags, full.flags = append(cautious.flags, "--sandbox=true"), append(full.flags, "--sandbox=true")
		} else if flag.name() == "--clean-env" || flag.name() == "--no-login" {
			cautious.flags, full.flags = append(cautious.flags, flag.word), append(full.flags, flag.word)
		}
	}
	if slices.Equal(cautious.flags, full.flags) {
		return r.find(ctx, cautious, false)
	}
	cautious.flags = append(cautious.flags, "--no-login=true")
	if tool, err := r.find(ctx, cautious, false); err == nil || ctx.Err() != nil {
		return tool, err
	}
	return r.find(ctx, full, false)
}

// find returns the tool's definition from the cached list. If the tool is not there, it asks the server, unless isOffline is set.
func (r *runner) find(ctx context.Context, line commandLine, isOffline bool) (tool rawjson.Value, err error) {
	for _, maxAge := range []time.Duration{helpAge, 0} {
		offer, unreachable := r.offer(ctx, line, maxAge, isOffline)
		if unreachable != nil {
			return nil, unreachable
		}
		if tool, err = r.pick(offer.Tools); err == nil || isOffline || offer.IsLive {
			break
		}
	}
	return tool, err
}

// helpAge is how long help uses a cached tool list without asking the server.
const helpAge = time.Hour

func (r *runner) offer(ctx context.Context, line commandLine, maxAge time.Duration, isOffline bool) (offer client.Offer, err error) {
	line.flags = slices.DeleteFunc(slices.Clone(line.flags), func(flag string) bool {
		// These apply to the call itself, and checkFiles has not checked their files yet.
		return strings.HasPrefix(flag, "--trace=") || strings.HasPrefix(flag, "--record=")
	})
	o, ref, err := r.options(line)
	if err != nil {
		return offer, err
	}
	if isOffline {
		o.offline, r.env.streams.Quiet = func() {}, true
	}
	plan, err := o.resolver(r.env).Resolve(ref)
	if err != nil {
		return offer, err
	}
	err = o.withRoute(ctx, r.env, plan, o.mayLogIn(r.env), func(route *target.Route) (err error) {
		stored := &client.Stored{Route: route}
		defer r.env.shutdown.closer(stored.Close)()
		offer, err = stored.Offer(ctx, maxAge)
		return err
	})
	return offer, err
}

func (r *runner) pick(tools []rawjson.Value) (rawjson.Value, error) {
	names := namesOfTools(tools)
	switch matches := spelling.Match(r.tool, names); {
	case len(matches) == 1:
		return tools[slices.Index(names, matches[0])], nil
	case matches != nil:
		return nil, fault.Usage.Errorf("%q could be any of the tools %q; write the name exactly", r.tool, matches)
	}
	hint := fmt.Sprintf(`; "%s" lists them`, r.shellCommand("--help"))
	if nearest := suggest.Nearest(r.tool, spelling.Of(names)); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	return nil, fault.Usage.Errorf("%w %q%s", errUnknownTool, r.tool, hint)
}

var errUnknownTool = errors.New("unknown tool")

func namesOfTools(tools []rawjson.Value) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Get("name").Text()
	}
	return names
}

// attempt parses the words with the assumed tool definition, or by guessing if that is nil. It makes the call if the server's
// current definition gives mcpq the same flags, and otherwise returns a misreadError.
func (r *runner) attempt(ctx context.Context, assumed rawjson.Value) (isConnected bool, _ error) {
	words := r.classify(assumed)
	line := r.with(words, isAny)
	o, _, err := r.options(line)
	if line.has("help") && err == nil {
		return true, r.describe(ctx, o, assumed)
	}
	e := r.env
	for _, argument := range words.arguments { // Add the ARGs, so that checkFiles sees the files that they name.
		e.line.positionals = append(slices.Clip(e.line.positionals), argument.word)
	}
	if err = cmp.Or(words.mistake, err, e.checkFiles()); err != nil {
		return false, err
	}
	given := o.arguments
	o.arguments = argumentOptions{dryRun: given.dryRun} // Stdin can be read only once, so read the arguments only after the parse is confirmed.
	err = o.withInvocation(ctx, e, append(slices.Clip(line.positionals), r.tool), func(ctx context.Context, in *invocation) error {
		ctx, cancel := in.WithTimeout(ctx)
		defer cancel()
		isConnected = true
		tool, err := in.PickTool(ctx, r.tool, r.pick)
		if err != nil {
			return err
		}
		if words = r.classify(tool); !slices.Equal(r.with(words, isAny).flags, line.flags) {
			return misreadError{tool}
		}
		call, err := r.prepare(ctx, in, tool, words, given)
		if err != nil {
			return err
		}
		return o.perform(ctx, in, call)
	})
	return isConnected, err
}
