package translate

import (
	"context"
	"errors"
	"strconv"

	"mcpq/internal/relay"
	"mcpq/internal/relay/suspend"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// A modernServer presents a legacy server to modern hosts. It is safe for concurrent use.
type modernServer struct {
	life  context.Context
	conn  *mcpconn.Conn
	roots rawjson.Value
	calls *suspend.Calls
}

// ModernServer returns an Upstream that serves modern hosts over conn, whichever era the server speaks. It lasts
// until life ends. If roots is set, it is the answer to roots/list, and the hosts are not asked.
func ModernServer(life context.Context, conn *mcpconn.Conn, roots rawjson.Value) relay.Upstream {
	if conn.Server().Modern() {
		return conn
	}
	return &modernServer{life: life, conn: conn, roots: roots, calls: suspend.NewCalls(life)}
}

func (m *modernServer) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	if !x.Request.IsRequest() {
		return nil, nil // A modern host's one notification is cancellation, which ctx carries.
	}
	return underHostsID(ctx, x, m.serve)
}

func (m *modernServer) serve(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	result, err := m.result(ctx, x)
	if err != nil {
		result, err = modernError(x.Request, err)
	}
	return relay.Respond(x.Request, mcp.Completed(x.Request.Method, result, m.conn.Server().Info), err)
}

func (m *modernServer) result(ctx context.Context, x relay.Exchange) (rawjson.Value, error) {
	method, params := x.Request.Method, x.Request.Params
	if level := params.Get(mcp.Meta, mcp.MetaLogLevel); level != nil {
		if mcp.Severity(level.Text()) < 0 {
			return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s is not a log level", level)
		}
		m.conn.AskForLogs(ctx, level.Text())
	}
	switch {
	case method == mcp.Discover:
		return modernGreeting(m.conn.Server()), nil
	case method == mcp.Listen:
		return nil, m.listen(ctx, x)
	case mcp.IsAboutTask(method):
		return m.serveTask(ctx, x)
	case suspend.IsContinuation(x.Request):
		return m.calls.Resume(ctx, x)
	}
	params, err := m.legacyParams(ctx, x.Request)
	if err != nil {
		return nil, err
	}
	return m.calls.Start(ctx, x, m.request(x, method, params))
}

func modernGreeting(server mcpconn.ServerDetails) rawjson.Value {
	capabilities := server.Capabilities.Without("tasks")
	if mcp.HasLegacyTasks(server.Capabilities) {
		capabilities = mcp.WithTasks(capabilities)
	}
	return rawjson.NewObject().With("supportedVersions", rawjson.Of(mcp.Versions())).
		With("capabilities", capabilities).With("instructions", server.Instructions.Or(nil))
}

func (m *modernServer) legacyParams(ctx context.Context, request *jsonrpc.Message) (rawjson.Value, error) {
	// Responses without a requestState answer the URL elicitations that modernError turned into questions.
	for _, response := range request.Params.Get("inputResponses").Members() {
		if action := response.Get("action"); action != nil && !action.Is("accept") {
			return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "the server needs the user to visit a web page, and the user declined")
		}
	}
	params := mcp.WithoutMeta(request.Params.Without("inputResponses", "task"),
		mcp.MetaVersion, mcp.MetaClientInfo, mcp.MetaCapabilities, mcp.MetaLogLevel)
	if request.Method != mcp.CallTool || !mcp.HasLegacyTasks(m.conn.Server().Capabilities) {
		return params, nil
	}
	switch support, noTasks := m.conn.ToolTraits(ctx, params.Get("name").Text()).TaskSupport, mcp.RequireTasks(request.Params); {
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
		questions = questions.With(strconv.Itoa(len(questions.Names())), mcp.InputRequest(mcp.Elicit, params))
	}
	if questions == nil || !request.Params.Get(mcp.Meta, mcp.MetaCapabilities, "elicitation", "url").Present() {
		return nil, jsonrpc.Errorf(mcp.CodeMissingCapability, "%s", rpc.Message).
			WithData(rpc.Data.With("requiredCapabilities", rawjson.Value(`{"elicitation":{"url":{}}}`)))
	}
	return suspend.InputRequired(questions), nil
}

func (m *modernServer) listen(ctx context.Context, x relay.Exchange) error {
	filter, err := mcp.FilterOf(x.Request.Params)
	if err != nil {
		return err
	}
	if len(filter.URIs) > maxSubscriptions {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "a request may subscribe to up to %d resources", maxSubscriptions)
	}
	send := func(change *jsonrpc.Message) { x.Related(mcp.OnSubscription(x.Request.ID, change)) }
	return m.conn.Listen(ctx, mcpconn.Listener{Filter: filter, Changed: send, Sent: x.Sent, Ready: func(agreed mcp.Filter) {
		send(jsonrpc.NewNotification(mcp.Acknowledged, agreed.Params()))
		x.MarkSent()
	}})
}

// request returns a Work that sends one legacy request to the server.
func (m *modernServer) request(x relay.Exchange, method string, params rawjson.Value) suspend.Work {
	return func(ctx context.Context, call *suspend.Call) (rawjson.Value, error) {
		// Use a new id and progress token, because the host may reuse its own while this call is parked.
		id := m.conn.NewID()
		if params.Get(mcp.Meta, mcp.MetaProgressToken) != nil {
			params = params.WithPath(id, mcp.Meta, mcp.MetaProgressToken)
		}
		x.Request = jsonrpc.NewRequest(id, method, params)
		x.Related = func(message *jsonrpc.Message) { m.receive(call, method, message) }
		answer, err := m.conn.Exchange(ctx, x)
		if err != nil {
			return nil, err
		}
		if task := mcp.CreatedTask(answer.Result); task != nil && method == mcp.CallTool {
			return modernTask(task).WithText(mcp.ResultType, mcp.ResultTask), nil
		}
		return answer.Outcome()
	}
}

// receive handles a message that the server sends while it serves a request with the given method.
func (m *modernServer) receive(call *suspend.Call, method string, message *jsonrpc.Message) {
	reply := func(_ context.Context, answer *jsonrpc.Message) error {
		result, err := answer.Outcome()
		m.conn.Reply(message, result, err)
		return nil
	}
	switch {
	case message.Method == mcp.Cancelled && !message.IsRequest():
		call.Withdraw(message.Params.Get("requestId"))
	case !message.IsRequest():
		call.Notify(message)
	case m.hasRootsFor(message), !mcp.MayAskForInput(method), !call.Accepts(message), call.Forward(message, reply) != nil:
		m.conn.Handle(m.life, mcpconn.Handler{Answer: m.answerForHost}, message)
	}
}

func (m *modernServer) hasRootsFor(request *jsonrpc.Message) bool {
	return request.Method == mcp.ListRoots && m.roots != nil
}

func (m *modernServer) answerForHost(_ context.Context, request *jsonrpc.Message) (rawjson.Value, error) {
	if m.hasRootsFor(request) {
		return m.roots, nil
	}
	return nil, relay.NotDeclared(request)
}
