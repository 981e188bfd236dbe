package translate

// This file translates a legacy host's calls for a modern server.

import (
	"context"
	"errors"
	"slices"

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

// stamp adds to a request's _meta what a legacy host sends only once per session: its capabilities, client info and log level.
func (s *LegacySession) stamp(params rawjson.Value, withTasks bool) rawjson.Value {
	capabilities := withoutTasksExtension(s.capabilities.Without("tasks"))
	if withTasks {
		capabilities = mcp.WithTasks(capabilities)
	}
	if s.roots != nil {
		capabilities = capabilities.WithDefault("roots", rawjson.NewObject())
	}
	meta := params.Get(mcp.Meta).With(mcp.MetaCapabilities, capabilities).With(mcp.MetaClientInfo, s.info)
	if level := s.level(); level != "" {
		meta = meta.WithText(mcp.MetaLogLevel, level)
	}
	return params.With(mcp.Meta, meta)
}

func (s *LegacySession) callModern(ctx context.Context, request *jsonrpc.Message, h mcpconn.Handler) (rawjson.Value, error) {
	switch {
	case request.Method == mcp.CallTool:
		return s.callModernTool(ctx, request.Params, h)
	case mcp.IsAboutTask(request.Method):
		return s.callModernTask(ctx, request, h)
	}
	result, err := s.conn.Call(ctx, request.Method, s.stamp(request.Params, false), h)
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && request.Method == mcp.ReadResource &&
		rpc.Code == jsonrpc.CodeInvalidParams && rpc.Data.Get("uri") != nil {
		err = jsonrpc.Errorf(mcp.CodeResourceNotFound, "%s", rpc.Message).WithData(rpc.Data)
	}
	if err == nil && request.Method == mcp.ListTools {
		tools := slices.Collect(result.Get("tools").Elements())
		for i, tool := range tools {
			tools[i] = LegacyTool(tool, s.conn.Server().Capabilities)
		}
		result = result.With("tools", rawjson.ArrayOf(tools...))
	}
	return legacyResult(result), err
}

func legacyResult(result rawjson.Value) rawjson.Value {
	return mcp.WithoutMeta(result.Without(mcp.ResultType, "ttlMs", "cacheScope"), mcp.MetaServerInfo)
}

// legacyToolResult converts a tool result for a legacy host. Such hosts reject structuredContent that is not an
// object, so it is removed, and added as a text block if the result has none.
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

// LegacyTool converts the definition of a modern server's tool for a legacy host. If the server's capabilities include
// tasks, every tool is marked as optionally a task, since a modern server does not say which tools may become one.
func LegacyTool(tool, capabilities rawjson.Value) rawjson.Value {
	if !tool.Get("outputSchema", "type").Is("object") {
		tool = tool.Without("outputSchema")
	}
	if mcp.HasTasks(capabilities) && mcp.TaskSupport(tool) == "" {
		tool = tool.WithPath(rawjson.Quote(mcp.TaskOptional), "execution", "taskSupport")
	}
	return tool
}

// callModernTool gives the host a task if and only if it asked for one.
func (s *LegacySession) callModernTool(ctx context.Context, params rawjson.Value, h mcpconn.Handler) (rawjson.Value, error) {
	hasTasks := mcp.HasTasks(s.conn.Server().Capabilities)
	wantsTask := hasTasks && params.Get("task").Present()
	params = params.Without("task")
	result, err := s.conn.Call(ctx, mcp.CallTool, s.stamp(params, wantsTask), h)
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && !wantsTask &&
		rpc.Code == mcp.CodeMissingCapability && mcp.HasTasks(rpc.Data.Get("requiredCapabilities")) {
		result, err = s.conn.Call(ctx, mcp.CallTool, s.stamp(params, true), h) // The tool runs only as a task, so retry with tasks declared.
	}
	switch task := mcp.CreatedTask(result); {
	case err != nil:
		return nil, err
	case wantsTask && task != nil:
		return rawjson.NewObject().With("task", legacyTask(task)), nil
	case wantsTask:
		return rawjson.NewObject().With("task", s.keepFinished(legacyToolResult(result))), nil
	case task != nil:
		if result, err = s.conn.AwaitTask(ctx, task, h); ctx.Err() != nil {
			s.conn.CancelTask(ctx, task.Get("taskId").Text())
		}
	}
	return legacyToolResult(result), err
}
