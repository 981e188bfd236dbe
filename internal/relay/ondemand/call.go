package ondemand

import (
	"context"
	"time"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// cancelTimeout is the timeout for cancelling a task whose host has stopped waiting.
const cancelTimeout = 2 * time.Second

// call rewrites the request as a call to the real tool, and returns that tool's response unchanged.
func (r request) call(ctx context.Context, name string, arguments rawjson.Value, onlyReading bool) (*jsonrpc.Message, error) {
	access.NotesOf(ctx).Tool(name)
	tool, err := r.find(ctx, name, mcp.Current)
	switch {
	case err != nil:
		return nil, fault.NotRun(err)
	case tool == nil:
		return r.failAsUnknown(ctx, name)
	case onlyReading && !mcp.IsReadOnly(tool):
		return r.fail("%s is not marked read-only; call it with %s", name, callTool)
	}
	input := schema.New(tool.Get("inputSchema"))
	if _, err := input.Check(arguments); err != nil {
		return r.fail("%s\nIt takes %s%s; %s has the details.", schema.WithoutAdvice(err), name, input.Signature(), describeTool)
	}
	r.Origin = r.hostOrigin // Drop HideAppOnly: find has just checked it, and the gate would fetch the definition again.
	params := r.Request.Params.WithText("name", name).With("arguments", arguments).Without("task")
	if !mcp.IsModern(r.Request) && mcp.TaskSupport(tool) == mcp.TaskRequired {
		return r.callAsTask(ctx, params)
	}
	r.Request = r.Request.WithParams(params)
	return r.next.Exchange(ctx, r.Exchange)
}

// callAsTask waits for a task on behalf of a legacy host, which cannot know that this call needs one.
func (r request) callAsTask(ctx context.Context, params rawjson.Value) (*jsonrpc.Message, error) {
	result, err := relay.SideRequest(ctx, r.next, r.Exchange, mcp.CallTool, params.With("task", rawjson.NewObject()))
	task := mcp.CreatedTask(result)
	if task == nil {
		return relay.Respond(r.Request, result, err)
	}
	about := mcp.TaskParams(task.Get("taskId").Text())
	if result, err = relay.SideRequest(ctx, r.next, r.Exchange, mcp.TaskResult, about); ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_, _ = relay.SideRequest(ctx, r.next, r.Exchange, mcp.CancelTask, about) // The host has gone, and the task expires in any case.
	}
	return relay.Respond(r.Request, mcp.WithoutMeta(result, mcp.MetaRelatedTask), err)
}
