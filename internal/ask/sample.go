package ask

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

// sample answers a sampling request by running the --sample-with command. The server's text is passed only on stdin, never as an argument.
func (a *Answers) sample(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	stdout := frame.Buffer{Limit: frame.DefaultLimit}
	stdin := bytes.NewReader(append(bytes.Clone(params.OneLine()), '\n'))
	err := child.Run(ctx, child.Spec{Argv: child.Shell(a.SampleWith), Stdin: stdin, Stdout: &stdout, Stderr: a.terminal.streams})
	reply, tooLarge := stdout.Take()
	switch err = cmp.Or(err, frame.WithHint(tooLarge, a.NameSetting)); {
	case ctx.Err() != nil:
		return nil, err
	case err != nil:
		return nil, fault.Input.Errorf("--sample-with: %w", err)
	}
	result, _ := rawjson.Parse(reply) // Output that is not a JSON sampling result is used as plain text.
	if result.Get("content").Kind() != rawjson.Object && result.Get("content").Kind() != rawjson.Array {
		content := rawjson.NewObject().WithText("type", "text").WithText("text", strings.TrimSuffix(string(reply), "\n"))
		result = rawjson.NewObject().With("content", content).WithText("stopReason", "endTurn")
	}
	return result.WithDefault("role", rawjson.Quote("assistant")).WithDefault("model", rawjson.Quote("command")).OneLine(), nil
}
