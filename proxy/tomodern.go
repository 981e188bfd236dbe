package proxy

import (
	"context"
	"errors"
	"strconv"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A modernizer makes a legacy server look modern.
type modernizer struct {
	life   context.Context
	conn   *mcpconn.Conn
	roots  rawjson.Value
	parked parking
}

func newModernizer(life context.Context, conn *mcpconn.Conn, roots rawjson.Value) *modernizer {
	return &modernizer{life: life, conn: conn, roots: roots}
}

func (z *modernizer) exchange(ctx context.Context, x mcpconn.Exchange) (*jsonrpc.Message, error) {
	result, err := z.result(ctx, x)
	if err != nil {
		result, err = modernError(x.Request, err)
	}
	return respond(x.Request, mcp.Completed(x.Request.Method, result, z.conn.Server().Info), err)
}

func (z *modernizer) result(ctx context.Context, x mcpconn.Exchange) (rawjson.Value, error) {
	method, params := x.Request.Method, x.Request.Params
	if level := params.Get(mcp.Meta, mcp.MetaLogLevel); level != nil {
		if mcp.Severity(level.Text()) < 0 {
			return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s is not a log level", level)
		}
		z.conn.AskForLogs(ctx, level.Text())
	}
	switch {
	case method == mcp.Discover:
		return modernGreeting(z.conn.Server()), nil
	case method == mcp.Listen:
		return nil, z.listen(ctx, x)
	case mcp.IsAboutTask(method):
		return z.serveTask(ctx, x)
	case params.Get("requestState") != nil:
		return z.resume(ctx, x)
	}
	params, err := z.legacyParams(ctx, x.Request)
	if err != nil {
		return nil, err
	}
	return z.await(ctx, x, z.start(x, method, params))
}

func modernGreeting(server mcpconn.Server) rawjson.Value {
	capabilities := server.Capabilities.Without("tasks")
	if mcp.HasLegacyTasks(server.Capabilities) {
		capabilities = mcp.WithTasks(capabilities)
	}
	return rawjson.NewObject().With("supportedVersions", rawjson.Of(mcp.Versions())).
		With("capabilities", capabilities).With("instructions", server.Instructions.Or(nil))
}

func (z *modernizer) legacyParams(ctx context.Context, request *jsonrpc.Message) (rawjson.Value, error) {
	for _, response := range request.Params.Get("inputResponses").Members() { // to modernError's questions
		if action := response.Get("action"); action != nil && !action.Is("accept") {
			return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the server needs a page to be visited, and that was declined")
		}
	}
	params := mcp.WithoutMeta(request.Params.Without("inputResponses", "task"),
		mcp.MetaVersion, mcp.MetaClientInfo, mcp.MetaCapabilities, mcp.MetaLogLevel)
	if request.Method != mcp.CallTool || !mcp.HasLegacyTasks(z.conn.Server().Capabilities) {
		return params, nil
	}
	switch support, noTasks := z.conn.ToolTraits(ctx, params.Get("name").Text()).TaskSupport, mcp.RequireTasks(request.Params); {
	case support == mcp.TaskRequired && noTasks != nil:
		return nil, noTasks
	case noTasks == nil && mcp.AllowsTask(support):
		return params.With("task", rawjson.NewObject()), nil
	default:
		return params, nil
	}
}

// modernError replaces the two error codes that the modern era forbids.
func modernError(request *jsonrpc.Message, err error) (rawjson.Value, error) {
	rpc, ok := errors.AsType[*jsonrpc.Error](err)
	switch {
	case ok && rpc.Code == mcp.CodeResourceNotFound:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s", rpc.Message).WithData(rpc.Data)
	case !ok || rpc.Code != mcp.CodeURLElicitation:
		return nil, err
	}
	var questions rawjson.Value
	for params := range rpc.Data.Get("elicitations").Elements() {
		question := rawjson.NewObject().WithText("method", mcp.Elicit).With("params", params)
		questions = questions.With(strconv.Itoa(len(questions.Names())), question)
	}
	if questions == nil || !request.Params.Get(mcp.Meta, mcp.MetaCapabilities, "elicitation", "url").Present() {
		return nil, jsonrpc.Errorf(mcp.CodeMissingCapability, "%s", rpc.Message).
			WithData(rpc.Data.With("requiredCapabilities", rawjson.Value(`{"elicitation":{"url":{}}}`)))
	}
	return inputRequired(questions), nil
}

func inputRequired(questions rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText(mcp.ResultType, mcp.ResultInputRequired).With("inputRequests", questions)
}

func (z *modernizer) listen(ctx context.Context, x mcpconn.Exchange) error {
	filter, err := mcp.FilterOf(x.Request.Params)
	if err != nil {
		return err
	}
	if len(filter.URIs) > maxSubscriptions {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "a request may subscribe to up to %d resources", maxSubscriptions)
	}
	send := func(m *jsonrpc.Message) { x.Related(mcp.OnSubscription(x.Request.ID, m)) }
	return z.conn.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: send, Sent: x.Sent, Ready: func(agreed mcp.Filter) {
		send(jsonrpc.NewNotification(mcp.Acknowledged, agreed.Params()))
		x.MarkSent()
	}})
}

// await waits for a live call to end or to ask something. One that asks is
// parked behind a requestState.
func (z *modernizer) await(ctx context.Context, x mcpconn.Exchange, call *liveCall) (rawjson.Value, error) {
	questions, err := call.next(ctx)
	switch {
	case err != nil:
		call.cancel(err)
		return nil, err
	case questions != nil:
		state, err := z.parked.park(claimOf(x), call)
		return inputRequired(questions).WithText("requestState", state), err
	}
	if task := mcp.CreatedTask(call.result); task != nil && x.Request.Method == mcp.CallTool {
		return modernTask(task).WithText(mcp.ResultType, mcp.ResultTask), nil
	}
	return call.result, call.err
}

func (z *modernizer) resume(ctx context.Context, x mcpconn.Exchange) (rawjson.Value, error) {
	call := z.parked.take(x.Request.Params.Get("requestState").Text(), claimOf(x))
	if call == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "this requestState is unknown or has expired; make the call again")
	}
	call.attach(x)
	call.answer(x.Request.Params.Get("inputResponses"))
	x.MarkSent()
	return z.await(ctx, x, call)
}

// claimOf is what a retry must have in common with the request that it continues.
func claimOf(x mcpconn.Exchange) claim {
	return claim{owner: x.Owner, method: x.Request.Method, name: mcp.NameOf(x.Request).Text()}
}
