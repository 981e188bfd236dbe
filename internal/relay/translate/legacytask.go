package translate

// This file translates a legacy host's task requests for a modern server.

import (
	"context"
	"crypto/rand"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

func legacyTask(task rawjson.Value) rawjson.Value {
	if task.Get("result", "isError").True() {
		task = task.WithText("status", mcp.TaskFailed)
	}
	task = task.Renamed("ttlMs", "ttl").Renamed("pollIntervalMs", "pollInterval")
	return legacyResult(task.Without("result", "error", "inputRequests"))
}

func (s *LegacySession) callModernTask(ctx context.Context, request *jsonrpc.Message, h mcpconn.Handler) (rawjson.Value, error) {
	id := request.Params.Get("taskId")
	params := s.stamp(mcp.TaskParams(id.Text()), true)
	task := s.findFinished(id.Text())
	var err error
	if task == nil {
		task, err = s.conn.Call(ctx, mcp.GetTask, params, h)
	}
	switch {
	case err != nil:
		return nil, err
	case request.Method == mcp.GetTask:
		return legacyTask(task), nil
	case request.Method == mcp.CancelTask && mcp.TaskEnded(task):
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "the task has already ended")
	case request.Method == mcp.CancelTask:
		_, err := s.conn.Call(ctx, mcp.CancelTask, params, h)
		return legacyTask(task).WithText("status", mcp.TaskCancelled), err
	case request.Method != mcp.TaskResult:
		return nil, jsonrpc.MethodNotFound(request.Method)
	}
	result := task.Get("result")
	if result == nil {
		result, err = s.conn.AwaitTask(ctx, task, aboutTask(id, h))
	}
	return legacyToolResult(result).WithPath(id, mcp.Meta, mcp.MetaRelatedTask, "taskId"), err
}

// aboutTask returns a handler that adds the task's id to each question, as the legacy era requires.
func aboutTask(id rawjson.Value, h mcpconn.Handler) mcpconn.Handler {
	answer := h.Answer
	h.Answer = func(ctx context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
		return answer(ctx, question.WithParams(question.Params.WithPath(id, mcp.Meta, mcp.MetaRelatedTask, "taskId")))
	}
	return h
}

// finishedTasks holds synthetic tasks for calls that the host asked to run as a task, but that the server
// answered directly. They are stored in the modern format, newest last.
type finishedTasks []rawjson.Value

func (s *LegacySession) keepFinished(result rawjson.Value) rawjson.Value {
	const maxFinished = 256
	now := time.Now().UTC().Format(time.RFC3339)
	task := mcp.TaskParams(rand.Text()).WithText("status", mcp.TaskCompleted).WithText("createdAt", now).
		WithText("lastUpdatedAt", now).With("ttlMs", rawjson.Value("null")).With("pollIntervalMs", rawjson.Int(1)).With("result", result)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = append(s.finished[max(0, len(s.finished)+1-maxFinished):], task)
	return legacyTask(task).WithText("status", mcp.TaskWorking) // Every legacy task must begin in this state.
}

func (s *LegacySession) findFinished(id string) rawjson.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, task := range s.finished {
		if task.Get("taskId").Is(id) {
			return task
		}
	}
	return nil
}
