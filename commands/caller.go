package commands

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/callers"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

type callerOptions struct {
	outputOptions
	file  string
	entry callers.Entry
}

func callerCommand(e *env) *cli.Command {
	var o callerOptions
	flags := func(own ...cli.Flag) []cli.Flag {
		return slices.Concat(group("Caller", append([]cli.Flag{text(&o.file, "callers", "`FILE` the callers file, which \"mcpq proxy --callers\" reads")}, own...)...), o.flags())
	}
	return &cli.Command{
		Usage: "manage who may use a proxy, and what they may do", ArgsUsage: "add|list|remove|rotate",
		UsageText: `mcpq caller add reader --callers team.json --read-only
mcpq proxy demo --callers team.json`,
		Description: `A caller is a person or program that may use "mcpq proxy". Each caller has a name and a rule that limits what it can use. ` +
			"A running proxy picks up changes to the callers file within two seconds.",
		Subcommands: []*cli.Command{{
			Name: "add", Usage: "add a caller, and print its token", ArgsUsage: "NAME",
			UsageText: "mcpq caller add ci --callers team.json --allow-tool 'crm__*' --rate 60/m\nmcpq caller add staff --callers team.json --claim groups=staff",
			Description: "The token is printed only once, because the file stores only its hash.\n\n" +
				"With --subject or --claim, no token is created. The rule then applies to matching JWTs from the proxy's --oauth-issuer. " +
				"If several rules match a JWT, the first one is used.",
			Flags: append(flags(o.entryFlags()...), ruleFlags(&o.entry.Rule)...), Action: action(e, &o, addCaller),
		}, {
			Name: "list", Usage: "list the callers and their rules", ArgsUsage: "[NAME]", UsageText: "mcpq caller list --callers team.json",
			Flags: flags(), Action: action(e, &o, listCallers),
		}, {
			Name: "remove", Usage: "remove a caller, and revoke its access", ArgsUsage: "NAME", UsageText: "mcpq caller remove ci --callers team.json",
			Flags: flags(), Action: action(e, &o, removeCaller),
		}, {
			Name: "rotate", Usage: "replace a caller's token, and end its logins", ArgsUsage: "NAME", UsageText: "mcpq caller rotate ci --callers team.json",
			Flags: flags(), Action: action(e, &o, rotateCaller),
		}},
	}
}

func (o *callerOptions) entryFlags() []cli.Flag {
	rule := &o.entry
	return []cli.Flag{
		notEmpty((*string)(&rule.Rate), "rate", "`RATE` limit this caller's rate of calls, as in 5/s or 60/m"),
		number(&rule.MaxSessions, "max-sessions", "maximum number of legacy MCP sessions that this caller may have open"),
		notEmpty(&rule.Subject, "subject", "`SUB` apply the rule to JWTs with this subject"),
		repeated(&rule.Claims, "claim", "`KEY=VALUE` apply the rule to JWTs with this claim; if repeated, all must match"),
	}
}

// begin validates the command line and creates the printer. It runs before a token is generated, so that a bad filter or output
// path cannot lose the token.
func (o *callerOptions) begin(e *env, words []string, least int) (*output.Printer, error) {
	if err := e.line.expect(words, least, 1); err != nil {
		return nil, err
	}
	if o.file == "" {
		return nil, fault.Usage.Errorf("name the file with --callers, as in --callers team.json")
	}
	return o.printer(e)
}

func addCaller(ctx context.Context, e *env, o *callerOptions, words []string) error {
	printer, err := o.begin(e, words, 1)
	if err != nil {
		return err
	}
	var token string
	if o.entry.Name = words[0]; !o.entry.IsForJWTs() {
		token = o.entry.NewToken()
	}
	return callers.Add(ctx, o.file, o.entry, func() error { return printCaller(ctx, printer, words[0], token) })
}

func rotateCaller(ctx context.Context, e *env, o *callerOptions, words []string) error {
	printer, err := o.begin(e, words, 1)
	if err != nil {
		return err
	}
	return callers.Rotate(ctx, o.file, words[0], func(token string) error { return printCaller(ctx, printer, words[0], token) })
}

func removeCaller(ctx context.Context, e *env, o *callerOptions, words []string) error {
	printer, err := o.begin(e, words, 1)
	if err == nil {
		err = callers.Remove(ctx, o.file, words[0])
	}
	if err != nil {
		return err
	}
	return printCaller(ctx, printer, words[0], "")
}

func printCaller(ctx context.Context, printer *output.Printer, name, token string) error {
	switch {
	case printer.Structured():
		return printer.Value(ctx, rawjson.Of(struct {
			Name  string `json:"name"`
			Token string `json:"token,omitzero"`
		}{name, token}))
	case token != "":
		return printer.Text(token + "\n")
	default:
		return nil
	}
}

func listCallers(ctx context.Context, e *env, o *callerOptions, words []string) error {
	printer, err := o.begin(e, words, 0)
	if err != nil {
		return err
	}
	entries, err := callers.Read(o.file)
	if err == nil && len(words) > 0 {
		var one callers.Entry
		one, err = callers.Find(entries, words[0])
		entries = []callers.Entry{one}
	}
	if err != nil {
		return err
	}
	values, rows := make([]rawjson.Value, len(entries)), make([][]string, len(entries))
	for i, entry := range entries {
		kind := "token"
		if entry.TokenSHA256 = ""; entry.IsForJWTs() {
			kind = "jwt"
		}
		values[i] = rawjson.NewObject().WithText("name", entry.Name).WithText("kind", kind)
		for key, value := range rawjson.Of(entry).Members() {
			values[i] = values[i].With(key.Text(), value)
		}
		rows[i] = []string{entry.Name, kind, cmp.Or(ruleText(entry), "everything")}
	}
	if printer.Structured() {
		return printer.Value(ctx, rawjson.ArrayOf(values...))
	}
	return printer.Table([]string{"NAME", "KIND", "RULE"}, rows)
}

// ruleText formats a caller's rule as the flags that would create it.
func ruleText(e callers.Entry) string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, flag, value)
			}
		}
	}
	add("--subject", e.Subject)
	add("--claim", e.Claims...)
	words = append(words, e.Words()...)
	if add("--rate", string(e.Rate)); e.MaxSessions > 0 {
		add("--max-sessions", strconv.Itoa(e.MaxSessions))
	}
	return output.ShellWords(words...)
}
