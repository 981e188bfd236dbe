package local

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/relay"
	"mcpq/internal/relay/suspend"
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
	arguments, err := tool.prepare(r.Params.Get("arguments").Or(rawjson.NewObject()))
	if err != nil {
		return Failure("invalid arguments: %v", err), nil
	}
	run := func(ctx context.Context, report Reporter) (rawjson.Value, error) {
		result, err := tool.Run(ctx, arguments, report)
		return result, internal(err)
	}
	if tool.Task != "" && noTasks == nil {
		return s.tasks.start(ctx, r.catalog, run)
	}
	if tool.Asks {
		return s.runAsking(ctx, r, run)
	}
	return run(ctx, r.report)
}

// runAsking runs a tool once, however many rounds of questions it takes.
func (s *Server) runAsking(ctx context.Context, r request, run func(context.Context, Reporter) (rawjson.Value, error)) (rawjson.Value, error) {
	x := relay.Exchange{Request: r.Message, Related: r.related, Owner: r.owner}
	if suspend.IsContinuation(r.Message) {
		return s.asking.Resume(ctx, x)
	}
	return s.asking.Start(ctx, x, func(ctx context.Context, call *suspend.Call) (rawjson.Value, error) {
		r.related = call.Notify
		return run(ctx, r.report)
	})
}

func (t Tool) prepare(arguments rawjson.Value) (rawjson.Value, error) {
	if arguments.Kind() != rawjson.Object {
		return nil, fmt.Errorf("expected an object, not %s", arguments.Kind())
	}
	input := schema.New(t.InputSchema)
	arguments = input.WithDefaults(arguments)
	if _, err := input.Check(arguments); err != nil {
		return nil, err // Check has plainer words than Validate for the commonest mistakes.
	}
	return arguments, Validate(t.InputSchema, arguments)
}

// CheckSchema reports why a schema cannot be used. Remote references are never fetched.
func CheckSchema(document rawjson.Value) error {
	_, err := compile(document)
	return err
}

func compile(document rawjson.Value) (*jsonschema.Resolved, error) {
	var parsed jsonschema.Schema
	if err := json.Unmarshal(document, &parsed); err != nil {
		return nil, err
	}
	switch dialect := parsed.Schema; {
	case strings.Contains(dialect, "json-schema.org/draft-07/"):
		parsed.Schema = "http://json-schema.org/draft-07/schema#"
	case dialect == "" || strings.Contains(dialect, "json-schema.org/draft/2020-12/"):
		parsed.Schema = ""
	default:
		return nil, fmt.Errorf("the dialect %q is not supported; use 2020-12 or draft-07", dialect)
	}
	return parsed.Resolve(nil)
}

// Validate checks a value against every keyword of a schema.
func Validate(document, value rawjson.Value) error {
	resolved, err := compile(document)
	if err != nil {
		return err
	}
	var decoded any
	// Strictly: with a duplicate name, a command might read the value that was not checked.
	if err := value.DecodeStrictly(&decoded); err != nil {
		return err
	}
	return resolved.Validate(decoded)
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
