package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/arguments/validate"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func (s *Server) callTool(ctx context.Context, r request) (rawjson.Value, error) {
	name := r.Params.Get("name").Text()
	i := slices.IndexFunc(r.catalog.Tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		return nil, mcp.UnknownTool(name)
	}
	tool := r.catalog.Tools[i]
	noTasks := mcp.RequireTasks(r.Params)
	if tool.Task == mcp.TaskRequired && noTasks != nil {
		return nil, noTasks
	}
	arguments, err := r.catalog.inputOf(tool).prepare(r.Params.Get("arguments").Or(rawjson.NewObject()))
	if err != nil {
		return Failure("invalid arguments: %v", err), nil
	}
	run := func(ctx context.Context, report Reporter) (rawjson.Value, error) {
		result, err := tool.Run(ctx, arguments, report)
		return result, internal(err)
	}
	switch {
	case tool.Task == "" || noTasks != nil:
		return run(ctx, r.report)
	case tool.AskFirst:
		return s.tasks.startAfterQuestion(ctx, r, run)
	default:
		return s.tasks.start(ctx, r, run)
	}
}

// An input is a tool's schema, compiled. It is safe for concurrent use.
type input struct {
	schema.Schema
	strict *validate.Schema
	err    error
}

func (c *Catalog) inputOf(t Tool) *input {
	if known, found := c.inputs.Load(t.Name); found {
		return known.(*input)
	}
	in := &input{Schema: schema.New(t.InputSchema)}
	in.strict, in.err = validate.Compile(t.InputSchema)
	c.inputs.Store(t.Name, in)
	return in
}

func (in *input) prepare(arguments rawjson.Value) (rawjson.Value, error) {
	if arguments.Kind() != rawjson.Object {
		return nil, fmt.Errorf("expected an object, not %s", arguments.Kind())
	}
	arguments = in.WithDefaults(arguments)
	if _, err := in.Check(arguments); err != nil || in.err != nil {
		return nil, cmp.Or(err, in.err) // Check runs first because its messages for common mistakes are clearer than Validate's.
	}
	return arguments, in.strict.Validate(arguments)
}

// report sends progress and a log message, each if the request asked for it.
func (r request) report(done, total int, message string) {
	meta := r.Params.Get(mcp.Meta)
	if token := meta.Get(mcp.MetaProgressToken); token != nil {
		r.related(jsonrpc.NewNotification(mcp.Progress, rawjson.Of(struct {
			Token    rawjson.Value `json:"progressToken"`
			Progress int           `json:"progress"`
			Total    int           `json:"total,omitzero"`
			Message  string        `json:"message"`
		}{token, done, total, message})))
	}
	if mcp.WantsLog(meta.Get(mcp.MetaLogLevel).Text(), "info") {
		r.related(jsonrpc.NewNotification(mcp.Log, rawjson.NewObject().WithText("level", "info").WithText("data", message)))
	}
}
