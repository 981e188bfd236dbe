package local

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/suspend"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const pageSize = 200

// Server is the Upstream that serves a Catalog. It is safe for concurrent use.
type Server struct {
	catalog   atomic.Pointer[Catalog]
	listeners listeners
	tasks     tasks
	// asking holds the calls that may ask questions, and stopAsking cancels them.
	asking     *suspend.Calls
	stopAsking context.CancelFunc
}

// NewServer returns a server of catalog. The caller must Close it.
func NewServer(catalog *Catalog) *Server {
	life, stop := context.WithCancel(context.Background())
	s := &Server{asking: suspend.NewCalls(life), stopAsking: stop}
	s.catalog.Store(catalog)
	return s
}

// Close stops the tasks that are still running, and the calls that wait for an answer.
func (s *Server) Close() {
	s.stopAsking()
	s.asking.Wait() // Wait first, because a running call may still start a task.
	s.tasks.close()
}

// A request is a request being served, with the catalog that was current when it arrived.
type request struct {
	*jsonrpc.Message
	catalog *Catalog
	related func(*jsonrpc.Message)
}

type callerKey struct{}

// CallerOf returns the caller for whom a tool, a prompt or a resource is being run.
func CallerOf(ctx context.Context) caller.Caller {
	c, _ := ctx.Value(callerKey{}).(caller.Caller) // Exchange always sets it.
	return c
}

// Exchange implements relay.Upstream.
func (s *Server) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	m := x.Request
	if !m.IsRequest() {
		return nil, nil
	}
	r := request{Message: m, catalog: s.catalog.Load(), related: x.Related}
	result, err := s.dispatch(context.WithValue(ctx, callerKey{}, x.Origin.Who()), x, r)
	if failure, isOurs := errors.AsType[*fault.Failure](err); isOurs {
		return nil, failure
	}
	if err == nil {
		result = mcp.Completed(m.Method, result, mcp.Implementation(r.catalog.Name, r.catalog.Version))
	}
	return jsonrpc.NewResponse(m.ID, result, err), nil
}

func (s *Server) dispatch(ctx context.Context, x relay.Exchange, r request) (rawjson.Value, error) {
	if !mcp.IsModern(r.Message) {
		return nil, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "this server speaks protocol %s only", mcp.ModernVersion)
	}
	if list, ok := mcp.ListOf(r.Method); ok {
		return page(list, r.catalog.items(list), r.Params)
	}
	switch r.Method {
	case mcp.Discover:
		return r.catalog.discovery(), nil
	case mcp.CallTool:
		return s.inRounds(ctx, x, r, s.callTool)
	case mcp.ReadResource:
		return s.inRounds(ctx, x, r, readResource)
	case mcp.GetPrompt:
		return s.inRounds(ctx, x, r, getPrompt)
	case mcp.Complete:
		return complete(r)
	case mcp.ListSkills:
		return listSkills(r)
	case mcp.GetSkill:
		return getSkill(r)
	case mcp.ReadDirectory:
		return readDirectory(r)
	case mcp.Listen:
		return s.listeners.serve(ctx, r)
	case mcp.GetTask, mcp.UpdateTask, mcp.CancelTask:
		return s.tasks.serve(ctx, r)
	default:
		return nil, jsonrpc.MethodNotFound(r.Method)
	}
}

type handler func(context.Context, request) (rawjson.Value, error)

// inRounds runs a handler once, even if its questions make the client repeat the request several times.
func (s *Server) inRounds(ctx context.Context, x relay.Exchange, r request, serve handler) (rawjson.Value, error) {
	switch {
	case !r.catalog.Asks:
		return serve(ctx, r)
	case suspend.IsContinuation(r.Message):
		return s.asking.Resume(ctx, x)
	default:
		return s.asking.Start(ctx, x, func(ctx context.Context, call *suspend.Call) (rawjson.Value, error) {
			r.related = call.Notify
			return serve(ctx, r)
		})
	}
}

func (c *Catalog) discovery() rawjson.Value {
	capabilities := rawjson.Value(`{"tools":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},` +
		`"prompts":{"listChanged":true},"completions":{},"logging":{}}`)
	if slices.ContainsFunc(c.Tools, func(t Tool) bool { return t.Task != "" }) {
		capabilities = mcp.WithTasks(capabilities)
	}
	if c.skills != nil {
		capabilities = mcp.WithSkills(capabilities)
	}
	result := rawjson.NewObject().With("supportedVersions", rawjson.ArrayOf(rawjson.Quote(mcp.ModernVersion))).
		With("capabilities", capabilities)
	if c.Instructions != "" {
		result = result.WithText("instructions", c.Instructions)
	}
	return result
}

func (c *Catalog) items(list mcp.List) []any {
	switch list {
	case mcp.Tools():
		return pointers(c.Tools)
	case mcp.Resources():
		return pointers(c.Resources)
	case mcp.Templates():
		return pointers(c.Templates)
	default:
		return pointers(c.Prompts)
	}
}

func pointers[T any](items []T) []any {
	all := make([]any, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}

func page(list mcp.List, items []any, params rawjson.Value) (rawjson.Value, error) {
	return mcp.Page(list, items, params, func(rest []any) int { return min(len(rest), pageSize) }, func(page []any) rawjson.Value { return rawjson.Of(page) })
}

func invalid(format string, args ...any) *jsonrpc.Error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, format, args...)
}

// internal converts a handler's error to a JSON-RPC internal error. Invalid-params and missing-capability errors are returned
// unchanged. So is a fault.Failure, which is a failure of mcpq and not of the server, such as a secret that cannot be read.
func internal(err error) error {
	if _, isOurs := errors.AsType[*fault.Failure](err); isOurs || err == nil || jsonrpc.HasCode(err, jsonrpc.CodeInvalidParams) || jsonrpc.HasCode(err, mcp.CodeMissingCapability) {
		return err
	}
	return jsonrpc.Errorf(jsonrpc.CodeInternal, "%v", err)
}
