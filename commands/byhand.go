package commands

// This file implements "call -i" and "call --edit".

import (
	"context"
	"errors"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/ask"
	"mcpq/internal/base/fault"
	"mcpq/internal/client"
	"mcpq/internal/search"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// withPlaceholders asks the user to pick a SERVER if none was given. If TOOL is missing, it adds an empty one, which chooseTool
// replaces once the server is running.
func (o *callOptions) withPlaceholders(ctx context.Context, e *env, words []string) ([]string, error) {
	if !e.streams.Interactive() {
		return nil, fault.Usage.Errorf(`-i needs a terminal; give the arguments as k=v, which "mcpq call SERVER TOOL --help" lists`)
	}
	if len(words) == 0 && e.line.tail == nil {
		server, err := o.pickServer(ctx, e)
		if err != nil {
			return nil, err
		}
		words = []string{server}
	}
	if len(words) == 0 || len(words) == 1 && e.line.tail == nil {
		words = append(words, "")
	}
	return words, nil
}

func (o *callOptions) pickServer(ctx context.Context, e *env) (string, error) {
	known, err := o.resolver(e).Known()
	if err != nil {
		return "", err
	}
	var choices []ask.Choice
	for _, server := range known {
		if server.IsUsable() {
			choices = append(choices, ask.Choice{Name: server.Name, About: server.Target})
		}
	}
	return pick(ctx, e, "server", choices)
}

func pick(ctx context.Context, e *env, what string, choices []ask.Choice) (name string, err error) {
	if choices == nil {
		return "", fault.Usage.Errorf("there is no %s to pick", what)
	}
	err = e.terminal.Talk(ctx, func(d *ask.Dialog) (err error) {
		name, err = d.Pick(what, choices)
		return err
	})
	return name, err
}

// chooseTool returns the tool's definition, and first asks the user to pick a tool if none was given. The time that the user
// takes does not count towards --timeout.
func (in *invocation) chooseTool(ctx context.Context, e *env) (_ rawjson.Value, err error) {
	if in.name == "" {
		listing, cancel := in.WithTimeout(ctx)
		defer cancel()
		tools, err := in.List(listing, mcp.Tools())
		if err != nil {
			return nil, err
		}
		var choices []ask.Choice
		for _, tool := range tools {
			choices = append(choices, ask.Choice{Name: tool.Get("name").Text(), About: search.FirstSentence(tool)})
		}
		if in.name, err = pick(ctx, e, "tool", choices); err != nil {
			return nil, err
		}
	}
	finding, cancel := in.WithTimeout(ctx)
	defer cancel()
	return in.Find(finding, mcp.Tools(), in.name)
}

// fillIn asks the user for the tool and its arguments, and stores them in the invocation. It also asks for confirmation if the
// tool is marked destructive.
func (o *callOptions) fillIn(ctx context.Context, e *env, in *invocation) error {
	tool, err := in.chooseTool(ctx, e)
	if err != nil {
		return err
	}
	input := client.SchemaOf(mcp.Tools(), tool)
	object, err := args.Build(in.arguments.Object, in.arguments.Words, input)
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	if o.edit {
		object, err = in.edit(ctx, e, input, object)
	} else {
		err = e.terminal.Talk(ctx, func(d *ask.Dialog) (err error) {
			object, err = d.Arguments(input, object)
			return err
		})
	}
	if err != nil {
		return err
	}
	in.arguments.Object, in.arguments.Words = object, nil
	e.streams.Say(in.commandLine(object, input))
	if !tool.Get("annotations", "destructiveHint").True() || mcp.IsReadOnly(tool) || in.dryRun || !e.streams.Interactive() {
		return nil
	}
	return e.terminal.Talk(ctx, func(d *ask.Dialog) error {
		yes, err := d.Confirm("This tool is marked destructive. Call it?")
		if err == nil && !yes {
			err = fault.Failed.Wrap(errors.New("nothing was called"))
		}
		return err
	})
}

// edit opens the arguments in the user's editor. Required arguments that were not given start with example values.
func (in *invocation) edit(ctx context.Context, e *env, input schema.Schema, object rawjson.Value) (rawjson.Value, error) {
	for _, field := range input.RequiredFirst() {
		if object.Get(field.Name) == nil && field.Required {
			object = object.With(field.Name, field.PropertyExample())
		}
	}
	return e.terminal.Edit(ctx, object, func(edited rawjson.Value) (err error) {
		if !in.arguments.NoCheck {
			_, err = input.Check(edited)
		}
		return err
	})
}
