package proxy

// This file translates for a legacy host on a modern server.

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

func legacyCapabilities(modern rawjson.Value) rawjson.Value {
	if !mcp.HasTasks(modern) {
		return modern
	}
	return withoutTasksExtension(modern).With("tasks", rawjson.Value(`{"cancel":{},"requests":{"tools":{"call":{}}}}`))
}

func withoutTasksExtension(capabilities rawjson.Value) rawjson.Value {
	if others := capabilities.Get("extensions").Without(mcp.TasksExtension); others.Names() != nil {
		return capabilities.With("extensions", others)
	}
	return capabilities.Without("extensions")
}

// stamp puts in a request what the host said once, in its handshake.
func (g *guest) stamp(params rawjson.Value, withTasks bool) rawjson.Value {
	capabilities := withoutTasksExtension(g.capabilities.Without("tasks"))
	if withTasks {
		capabilities = mcp.WithTasks(capabilities)
	}
	meta := params.Get(mcp.Meta).With(mcp.MetaCapabilities, capabilities).With(mcp.MetaClientInfo, g.info)
	if level := g.level(); level != "" {
		meta = meta.WithText(mcp.MetaLogLevel, level)
	}
	return params.With(mcp.Meta, meta)
}

func (g *guest) callModern(ctx context.Context, request *jsonrpc.Message, h mcpconn.Handler) (rawjson.Value, error) {
	switch {
	case request.Method == mcp.CallTool:
		return g.callModernTool(ctx, request.Params, h)
	case mcp.IsAboutTask(request.Method):
		return g.callModernTask(ctx, request, h)
	}
	result, err := g.conn.Call(ctx, request.Method, g.stamp(request.Params, false), h)
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && request.Method == mcp.ReadResource &&
		rpc.Code == jsonrpc.CodeInvalidParams && rpc.Data.Get("uri") != nil {
		err = jsonrpc.Errorf(mcp.CodeResourceNotFound, "%s", rpc.Message).WithData(rpc.Data)
	}
	if err == nil && request.Method == mcp.ListTools {
		result = result.With("tools", legacyTools(result.Get("tools"), mcp.HasTasks(g.conn.Server().Capabilities)))
	}
	return legacyResult(result), err
}

func legacyResult(result rawjson.Value) rawjson.Value {
	return mcp.WithoutMeta(result.Without(mcp.ResultType, "ttlMs", "cacheScope"), mcp.MetaServerInfo)
}

// legacyToolResult moves structured content that is no object, which legacy hosts refuse, into text.
func legacyToolResult(result rawjson.Value) rawjson.Value {
	structured := result.Get("structuredContent")
	if structured == nil || structured.Kind() == rawjson.Object {
		return legacyResult(result)
	}
	blocks := slices.Collect(result.Get("content").Elements())
	if !slices.ContainsFunc(blocks, func(block rawjson.Value) bool { return block.Get("type").Is("text") }) {
		blocks = append(blocks, rawjson.NewObject().WithText("type", "text").WithText("text", string(structured)))
	}
	return legacyResult(result.Without("structuredContent").With("content", rawjson.ArrayOf(blocks...)))
}

// legacyTools marks every tool as a possible task: a modern server does not say which are.
func legacyTools(tools rawjson.Value, hasTasks bool) rawjson.Value {
	all := slices.Collect(tools.Elements())
	for i, tool := range all {
		if !tool.Get("outputSchema", "type").Is("object") {
			tool = tool.Without("outputSchema")
		}
		if hasTasks && mcp.TaskSupport(tool) == "" {
			tool = tool.WithPath(rawjson.Quote(mcp.TaskOptional), "execution", "taskSupport")
		}
		all[i] = tool
	}
	return rawjson.ArrayOf(all...)
}

// callModernTool gives the host a task if and only if it asked for one.
func (g *guest) callModernTool(ctx context.Context, params rawjson.Value, h mcpconn.Handler) (rawjson.Value, error) {
	hasTasks := mcp.HasTasks(g.conn.Server().Capabilities)
	wantsTask := hasTasks && params.Get("task").Present()
	params = params.Without("task")
	result, err := g.conn.Call(ctx, mcp.CallTool, g.stamp(params, wantsTask), h)
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && !wantsTask &&
		rpc.Code == mcp.CodeMissingCapability && mcp.HasTasks(rpc.Data.Get("requiredCapabilities")) {
		result, err = g.conn.Call(ctx, mcp.CallTool, g.stamp(params, true), h) // it refused to run
	}
	switch task := mcp.CreatedTask(result); {
	case err != nil:
		return nil, err
	case wantsTask && task != nil:
		return rawjson.NewObject().With("task", legacyTask(task)), nil
	case wantsTask:
		return rawjson.NewObject().With("task", g.keepFinished(legacyToolResult(result))), nil
	case task != nil:
		if result, err = g.conn.AwaitTask(ctx, task, h); ctx.Err() != nil {
			g.conn.CancelTask(ctx, task.Get("taskId").Text())
		}
	}
	return legacyToolResult(result), err
}

func legacyTask(task rawjson.Value) rawjson.Value {
	if task.Get("result", "isError").True() {
		task = task.WithText("status", mcp.TaskFailed)
	}
	task = task.Renamed("ttlMs", "ttl").Renamed("pollIntervalMs", "pollInterval")
	return legacyResult(task.Without("result", "error", "inputRequests"))
}

func (g *guest) callModernTask(ctx context.Context, request *jsonrpc.Message, h mcpconn.Handler) (rawjson.Value, error) {
	id := request.Params.Get("taskId")
	params := g.stamp(mcp.TaskParams(id.Text()), true)
	task := g.findFinished(id.Text())
	var err error
	if task == nil {
		task, err = g.conn.Call(ctx, mcp.GetTask, params, h)
	}
	switch {
	case err != nil:
		return nil, err
	case request.Method == mcp.GetTask:
		return legacyTask(task), nil
	case request.Method == mcp.CancelTask && mcp.TaskEnded(task):
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "the task has already ended")
	case request.Method == mcp.CancelTask:
		_, err := g.conn.Call(ctx, mcp.CancelTask, params, h)
		return legacyTask(task).WithText("status", mcp.TaskCancelled), err
	case request.Method != mcp.TaskResult:
		return nil, jsonrpc.MethodNotFound(request.Method)
	}
	result := task.Get("result")
	if result == nil {
		result, err = g.conn.AwaitTask(ctx, task, aboutTask(id, h))
	}
	return legacyToolResult(result).WithPath(id, mcp.Meta, mcp.MetaRelatedTask, "taskId"), err
}

// aboutTask marks questions with their task, as the legacy era requires.
func aboutTask(id rawjson.Value, h mcpconn.Handler) mcpconn.Handler {
	answer := h.Answer
	h.Answer = func(ctx context.Context, question *jsonrpc.Message) (rawjson.Value, error) {
		return answer(ctx, question.WithParams(question.Params.WithPath(id, mcp.Meta, mcp.MetaRelatedTask, "taskId")))
	}
	return h
}

// finishedTasks are calls that the host wanted as tasks, and the server simply
// answered. They are kept in the modern shape, the newest last.
type finishedTasks []rawjson.Value

func (g *guest) keepFinished(result rawjson.Value) rawjson.Value {
	const maxFinished = 256
	now := time.Now().UTC().Format(time.RFC3339)
	task := mcp.TaskParams(rand.Text()).WithText("status", mcp.TaskCompleted).WithText("createdAt", now).
		WithText("lastUpdatedAt", now).With("ttlMs", rawjson.Value("null")).With("pollIntervalMs", rawjson.Int(1)).With("result", result)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.finished = append(g.finished[max(0, len(g.finished)+1-maxFinished):], task)
	return legacyTask(task).WithText("status", mcp.TaskWorking) // in which every legacy task begins
}

func (g *guest) findFinished(id string) rawjson.Value {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, task := range g.finished {
		if task.Get("taskId").Is(id) {
			return task
		}
	}
	return nil
}
