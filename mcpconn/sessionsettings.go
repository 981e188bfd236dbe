package mcpconn

import (
	"context"
	"maps"
	"slices"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// sessionSettings records the log level and subscriptions that were set on a legacy server, so that
// they can be restored in a new session. It is safe for concurrent use.
type sessionSettings struct {
	mu            sync.Mutex
	logLevel      string
	subscriptions map[string]bool
}

func (s *sessionSettings) note(request *jsonrpc.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch request.Method {
	case mcp.SetLogLevel:
		s.logLevel = request.Params.Get("level").Text()
	case mcp.Subscribe:
		if s.subscriptions == nil {
			s.subscriptions = map[string]bool{}
		}
		s.subscriptions[request.Params.Get("uri").Text()] = true
	case mcp.Unsubscribe:
		delete(s.subscriptions, request.Params.Get("uri").Text())
	}
}

func (s *sessionSettings) level() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logLevel
}

func (s *sessionSettings) uris() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.subscriptions))
}

func (c *Conn) restore(ctx context.Context, s *mcpSession) {
	again := func(method, member, value string) {
		request := jsonrpc.NewRequest(c.NewID(), method, rawjson.NewObject().WithText(member, value))
		if _, err := c.ask(ctx, s, request); err != nil {
			c.opts.warnf("cannot restore %s %s: %v", method, value, err)
		}
	}
	if level := c.settings.level(); level != "" {
		again(mcp.SetLogLevel, "level", level)
	}
	for _, uri := range c.settings.uris() {
		again(mcp.Subscribe, "uri", uri)
	}
}

// AskForLogs makes sure that a legacy server sends log messages of this level
// and above. Modern requests carry their own level.
func (c *Conn) AskForLogs(ctx context.Context, level string) {
	if server := c.Server(); server.Modern() || !server.Offers("logging") || mcp.WantsLog(c.settings.level(), level) {
		return
	}
	if _, err := c.Call(ctx, mcp.SetLogLevel, rawjson.NewObject().WithText("level", level), Handler{}); err != nil {
		c.opts.verbosef("cannot set the log level: %v", err)
	}
}
