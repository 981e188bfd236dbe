package mcp

import (
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// TasksExtension names the modern era's tasks.
const TasksExtension = "io.modelcontextprotocol/tasks"

// The states of a task.
const (
	TaskWorking       = "working"
	TaskInputRequired = "input_required"
	TaskCompleted     = "completed"
	TaskFailed        = "failed"
	TaskCancelled     = "cancelled"
)

// The values of a tool's taskSupport that allow tasks.
const (
	TaskOptional = "optional"
	TaskRequired = "required"
)

// HasTasks reports whether modern capabilities include the tasks extension.
func HasTasks(capabilities rawjson.Value) bool {
	return HasExtension(capabilities, TasksExtension)
}

// WithTasks adds the tasks extension to modern capabilities.
func WithTasks(capabilities rawjson.Value) rawjson.Value {
	return capabilities.WithPath(rawjson.NewObject(), "extensions", TasksExtension)
}

// HasLegacyTasks reports whether a legacy server can run a tool as a task.
func HasLegacyTasks(capabilities rawjson.Value) bool {
	return capabilities.Get("tasks", "requests", "tools", "call").Present()
}

// TaskSupport returns how far a legacy tool supports tasks.
func TaskSupport(tool rawjson.Value) string { return tool.Get("execution", "taskSupport").Text() }

// CreatedTask returns the task that a result of either era announces, or nil.
func CreatedTask(result rawjson.Value) rawjson.Value {
	if result.Get(ResultType).Is(ResultTask) {
		return result
	}
	if task := result.Get("task"); task.Get("taskId").Present() && result.Get("content") == nil {
		return task
	}
	return nil
}

// AllowsTask reports whether a tool with this TaskSupport can run as a task.
func AllowsTask(support string) bool { return support == TaskOptional || support == TaskRequired }

// IsAboutTask reports whether a method has a taskId param.
func IsAboutTask(method string) bool {
	return method == GetTask || method == UpdateTask || method == CancelTask || method == TaskResult
}

// TaskParams returns the params of a request about a task.
func TaskParams(id string) rawjson.Value { return rawjson.NewObject().WithText("taskId", id) }

// TaskEnded reports whether a task has reached its last state.
func TaskEnded(task rawjson.Value) bool {
	status := task.Get("status").Text()
	return status == TaskCompleted || status == TaskFailed || status == TaskCancelled
}

// UnknownTask is the answer about a task that does not exist, or is somebody else's.
func UnknownTask(id string) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "task %q not found", id)
}

// RequireTasks fails unless a modern request declares the tasks extension.
func RequireTasks(params rawjson.Value) error {
	if HasTasks(params.Get(Meta, MetaCapabilities)) {
		return nil
	}
	return jsonrpc.Errorf(CodeMissingCapability, "this request needs the %s extension", TasksExtension).
		WithData(rawjson.NewObject().With("requiredCapabilities", WithTasks(nil)))
}
