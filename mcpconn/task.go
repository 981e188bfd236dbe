package mcpconn

import (
	"context"
	"fmt"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	defaultPollInterval = time.Second
	minPollInterval     = 10 * time.Millisecond
)

// AwaitTask polls a task at the server's interval, answers its questions, and returns the result of the request that
// started it. The task argument is the task's last known state. The task keeps running if ctx ends; see CancelTask.
func (c *Conn) AwaitTask(ctx context.Context, task rawjson.Value, h Handler) (rawjson.Value, error) {
	result, err := c.awaitTask(ctx, task, h)
	return result, fault.Begun(err)
}

func (c *Conn) awaitTask(ctx context.Context, task rawjson.Value, h Handler) (rawjson.Value, error) {
	params := mcp.TaskParams(task.Get("taskId").Text())
	var answered []string
	for polled := false; ; polled = true {
		if h.TaskStatus != nil {
			h.TaskStatus(task)
		}
		var err error
		switch status := task.Get("status").Text(); {
		case status == mcp.TaskCancelled:
			return nil, taskFailure(task, nil)
		case !c.Server().Modern() && (mcp.TaskEnded(task) || status == mcp.TaskInputRequired):
			return c.legacyTaskResult(ctx, task, h)
		case mcp.TaskEnded(task) && polled:
			return modernTaskResult(task)
		case mcp.TaskEnded(task): // Only tasks/get is sure to include the outcome.
		default:
			if answered, err = c.answerTask(ctx, task, answered, h); err == nil {
				err = wait.For(ctx, pollInterval(task))
			}
		}
		if err == nil {
			task, err = c.Call(ctx, mcp.GetTask, params, h)
		}
		if err != nil {
			return nil, err
		}
	}
}

// CancelTask asks the server to stop a task. It does so even if ctx has ended.
func (c *Conn) CancelTask(ctx context.Context, id string) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if _, err := c.Call(ctx, mcp.CancelTask, mcp.TaskParams(id), Handler{}); err != nil {
		c.opts.verbosef("cannot cancel task %s: %v", id, err)
	}
}

func pollInterval(task rawjson.Value) time.Duration {
	interval := task.Get("pollIntervalMs").Or(task.Get("pollInterval"))
	if !interval.Present() {
		return defaultPollInterval
	}
	return max(mcp.Milliseconds(interval), minPollInterval)
}

// answerTask answers each question once, although polls may show it again.
func (c *Conn) answerTask(ctx context.Context, task rawjson.Value, answered []string, h Handler) ([]string, error) {
	responses, err := answerAll(ctx, h, task.Get("inputRequests").Without(answered...))
	if err != nil || responses == nil {
		return answered, err
	}
	params := mcp.TaskParams(task.Get("taskId").Text()).With("inputResponses", responses)
	_, err = c.Call(ctx, mcp.UpdateTask, params, h)
	return append(answered, responses.Names()...), err
}

// legacyTaskResult blocks until the task ends. The server sends the task's questions during that request.
func (c *Conn) legacyTaskResult(ctx context.Context, task rawjson.Value, h Handler) (rawjson.Value, error) {
	result, err := c.Call(ctx, mcp.TaskResult, mcp.TaskParams(task.Get("taskId").Text()), h)
	switch {
	case fault.KindOf(err) == fault.RPC:
		return nil, taskFailure(task, err)
	case err == nil && task.Get("status").Is(mcp.TaskFailed):
		return result.WithDefault("isError", rawjson.Bool(true)), nil
	default:
		return result, err
	}
}

func modernTaskResult(task rawjson.Value) (rawjson.Value, error) {
	switch result, failure := task.Get("result"), task.Get("error"); {
	case failure.Present():
		return nil, taskFailure(task, jsonrpc.DecodeError(failure))
	case task.Get("status").Is(mcp.TaskFailed):
		return nil, taskFailure(task, nil)
	case !result.Present():
		return nil, fault.Protocol.Errorf("task %s completed without a result", task.Get("taskId").Text())
	default:
		return result, nil
	}
}

func taskFailure(task rawjson.Value, cause error) error {
	message := fmt.Sprintf("task %s failed", task.Get("taskId").Text())
	if task.Get("status").Is(mcp.TaskCancelled) {
		message = fmt.Sprintf("task %s was cancelled", task.Get("taskId").Text())
	}
	if cause != nil {
		return fault.Failed.Errorf("%s: %w", message, cause)
	}
	if detail := task.Get("statusMessage").Text(); detail != "" {
		message += ": " + detail
	}
	return fault.Failed.Errorf("%s", message)
}
