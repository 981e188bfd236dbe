package translate

// This file has the tasks of a modern host on a legacy server.

import (
	"context"
	"errors"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// questionGrace is how long a poll waits for the question of a task that says it has one.
const questionGrace = 250 * time.Millisecond

func modernTask(task rawjson.Value) rawjson.Value {
	return task.Renamed("ttl", "ttlMs").Renamed("pollInterval", "pollIntervalMs")
}

// serveTask answers the extension's methods from a legacy task, whose outcome
// and questions come only in the course of a blocking tasks/result.
func (m *modernServer) serveTask(ctx context.Context, x relay.Exchange) (rawjson.Value, error) {
	if err := mcp.RequireTasks(x.Request.Params); err != nil {
		return nil, err
	}
	id := x.Request.Params.Get("taskId").Text()
	task, err := m.conn.Call(ctx, mcp.GetTask, mcp.TaskParams(id), mcpconn.Handler{Sent: x.Sent})
	switch {
	case err != nil:
		return nil, err
	case x.Request.Method == mcp.GetTask:
		return m.describeTask(ctx, x, modernTask(task))
	case x.Request.Method == mcp.UpdateTask:
		if call := m.calls.FindTask(id); call != nil {
			call.Answer(ctx, x.Request.Params.Get("inputResponses"))
		}
	case !mcp.TaskEnded(task):
		_, err = m.conn.Call(ctx, mcp.CancelTask, mcp.TaskParams(id), mcpconn.Handler{})
	}
	return rawjson.NewObject(), err
}

func (m *modernServer) describeTask(ctx context.Context, x relay.Exchange, task rawjson.Value) (rawjson.Value, error) {
	id := task.Get("taskId").Text()
	switch task.Get("status").Text() {
	case mcp.TaskInputRequired:
		return m.withQuestions(ctx, x, task)
	case mcp.TaskCompleted, mcp.TaskFailed:
		result, err := m.conn.Call(ctx, mcp.TaskResult, mcp.TaskParams(id), mcpconn.Handler{})
		m.calls.DropTask(id)
		if _, isServers := errors.AsType[*jsonrpc.Error](err); isServers {
			return task.WithText("status", mcp.TaskFailed).With("error", jsonrpc.EncodeError(err)), nil
		}
		if task.Get("status").Is(mcp.TaskFailed) { // A modern task that reports a tool's failure has completed.
			result = result.WithDefault("isError", rawjson.Bool(true))
		}
		result = mcp.Completed(mcp.CallTool, mcp.WithoutMeta(result, mcp.MetaRelatedTask), nil)
		return task.WithText("status", mcp.TaskCompleted).With("result", result), err
	default:
		return task, nil
	}
}

func (m *modernServer) withQuestions(ctx context.Context, x relay.Exchange, task rawjson.Value) (rawjson.Value, error) {
	id := task.Get("taskId").Text()
	call, err := m.calls.ForTask(ctx, id, x, m.request(x, mcp.TaskResult, mcp.TaskParams(id)))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, questionGrace)
	defer cancel()
	if questions, _ := call.Questions(ctx); questions != nil { // One that is late comes with the next poll.
		return task.With("inputRequests", questions), nil
	}
	return task.WithText("status", mcp.TaskWorking), nil
}
