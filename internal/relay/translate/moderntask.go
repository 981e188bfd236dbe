package translate

// This file translates a modern host's task requests for a legacy server.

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

// questionGrace is how long a poll waits for the question to arrive when a task's status is input_required.
const questionGrace = 250 * time.Millisecond

func modernTask(task rawjson.Value) rawjson.Value {
	return task.Renamed("ttl", "ttlMs").Renamed("pollInterval", "pollIntervalMs")
}

// serveTask implements the methods of the modern tasks extension on top of a legacy task. A legacy server
// delivers a task's outcome and questions only during a blocking tasks/result request.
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
		if task.Get("status").Is(mcp.TaskFailed) { // In the modern era, a tool error is a completed task with isError.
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
	if questions, _ := call.Questions(ctx); questions != nil { // A late question is returned by the next poll.
		return task.With("inputRequests", questions), nil
	}
	return task.WithText("status", mcp.TaskWorking), nil
}
