package commands

import (
	"cmp"
	"context"
	"errors"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/store/config"
	"mcpq/internal/store/vault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

func secretCommand(e *env) *cli.Command {
	var set vault.Secret
	var list outputOptions
	return &cli.Command{
		Usage: "store API keys, or the commands that print them", ArgsUsage: "set|list|remove",
		UsageText: `mcpq secret set crm --command 'pass show crm'
mcpq config add crm https://example.com/mcp -H 'Authorization: Bearer ${secret:crm}'`,
		Description: "To use a secret, write ${secret:NAME} in mcpq's own config file, in a --config file, or in the value of -H or --env.",
		Subcommands: []*cli.Command{{
			Name: "set", Usage: "store a secret", ArgsUsage: "SECRET",
			UsageText: "mcpq secret set crm\nmcpq secret set signer < key.pem\nmcpq secret set crm --command 'pass show crm'",
			Description: "Reads the value from stdin, or prompts for it on a terminal without echoing it. One trailing newline is removed.\n\n" +
				"If the OS has a keyring, the value is encrypted with a key that is stored there. " +
				"Otherwise the value is stored in a file that only you can read.",
			Flags: group("Secret",
				notEmpty(&set.Command, "command", "`COMMAND` store a shell command instead of a value; mcpq runs it when the secret is needed, and uses its output"),
				choice(&set.Where, "store", "where to store the value", vault.KindFile, vault.KindKeyring),
				toggle(&e.streams.Quiet, "quiet", "show no notes"),
			),
			Action: action(e, &set, setSecret),
		}, {
			Name: "list", Usage: "list the names and kinds of the secrets", UsageText: "mcpq secret list",
			Flags: list.flags(), Action: action(e, &list, listSecrets),
		}, {
			Name: "remove", Usage: "delete a secret", ArgsUsage: "SECRET", UsageText: "mcpq secret remove crm",
			Flags: group("Secret", toggle(&e.streams.Quiet, "quiet", "show no notes")), Action: action(e, new(noOptions), removeSecret),
		}},
	}
}

func setSecret(ctx context.Context, e *env, s *vault.Secret, words []string) (err error) {
	if len(words) != 1 || e.line.tail != nil { // An extra word is probably the secret's value, so the error does not quote it.
		return e.line.usageErrorf("give only the secret's name; its value comes from stdin or a prompt, which keeps it out of the shell's history")
	}
	s.Name = words[0]
	if err = vault.CheckName(s.Name); err == nil && s.Command == "" {
		s.Value, err = readSecret(ctx, e, "Value of "+s.Name+":")
	}
	if err != nil {
		return err
	}
	kind, err := e.vault.Set(*s)
	if err == nil {
		e.streams.Notef("stored %s%s; use it as %s", s.Name, keptIn(kind), config.SecretReference(s.Name))
	}
	return err
}

func keptIn(kind string) string {
	return map[string]string{vault.KindFile: " in a file that only you can read", vault.KindKeyring: ", with its key in the keyring"}[kind]
}

func readSecret(ctx context.Context, e *env, prompt string) (value string, err error) {
	var text []byte
	if output.IsTerminal(e.streams.In) {
		text, err = e.terminal.ReadHidden(ctx, prompt)
	} else {
		text, err = wait.Do(ctx, func() ([]byte, error) { return textfile.ReadAll(e.streams.In, "the value", vault.MaxValue) })
	}
	if _, isExplained := errors.AsType[fault.Classified](err); isExplained {
		return "", err
	}
	if err == nil {
		value, err = vault.ValueOf(text)
	}
	return value, fault.Usage.Wrap(err)
}

func listSecrets(ctx context.Context, e *env, o *outputOptions, words []string) error {
	printer, err := o.printer(e)
	if err = cmp.Or(e.line.expect(words, 0, 0), err); err != nil {
		return err
	}
	all, unread := vault.List()
	if printer.Structured() {
		return cmp.Or(printer.Value(ctx, rawjson.Of(append([]vault.Info{}, all...))), unread)
	}
	rows := make([][]string, len(all))
	for i, s := range all {
		rows[i] = []string{s.Name, s.Kind}
	}
	return cmp.Or(printer.Table([]string{"SECRET", "KIND"}, rows), unread)
}

func removeSecret(_ context.Context, e *env, _ *noOptions, words []string) error {
	err := e.line.expect(words, 1, 1)
	if err == nil {
		err = e.vault.Remove(words[0])
	}
	if err == nil {
		e.streams.Notef("removed the secret %s", words[0])
	}
	return err
}
