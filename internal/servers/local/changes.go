package local

import (
	"bytes"
	"context"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// listenerBacklog is how many notifications are buffered for a slow listener. Further ones are dropped.
const listenerBacklog = 256

// Replace serves another catalog from now on, and announces the lists that differ.
func (s *Server) Replace(catalog *Catalog) {
	old := s.catalog.Swap(catalog)
	differs := func(list mcp.List) bool {
		return !bytes.Equal(rawjson.Of(old.items(list)), rawjson.Of(catalog.items(list)))
	}
	if differs(mcp.Tools()) {
		s.listeners.announce(mcp.ToolsChanged, nil)
	}
	if differs(mcp.Resources()) || differs(mcp.Templates()) {
		s.listeners.announce(mcp.ResourcesChanged, nil)
	}
	if differs(mcp.Prompts()) {
		s.listeners.announce(mcp.PromptsChanged, nil)
	}
}

// Updated announces that a resource has new contents.
func (s *Server) Updated(uri string) {
	s.listeners.announce(mcp.ResourceUpdated, rawjson.NewObject().WithText("uri", uri))
}

// listeners holds the open subscriptions. Each channel is read by its request's goroutine. It is safe for concurrent use.
type listeners struct {
	mu  sync.Mutex
	all map[chan *jsonrpc.Message]mcp.Filter
}

func (l *listeners) serve(ctx context.Context, r request) (rawjson.Value, error) {
	filter, err := mcp.FilterOf(r.Params)
	if err != nil {
		return nil, err
	}
	changes := l.add(filter)
	defer l.remove(changes)
	next := jsonrpc.NewNotification(mcp.Acknowledged, filter.Params())
	for err == nil {
		r.related(mcp.OnSubscription(r.ID, next))
		next, err = wait.On(ctx, changes)
	}
	return nil, err
}

func (l *listeners) add(filter mcp.Filter) chan *jsonrpc.Message {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all == nil {
		l.all = map[chan *jsonrpc.Message]mcp.Filter{}
	}
	changes := make(chan *jsonrpc.Message, listenerBacklog)
	l.all[changes] = filter
	return changes
}

func (l *listeners) remove(changes chan *jsonrpc.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.all, changes)
}

func (l *listeners) announce(method string, params rawjson.Value) {
	change := jsonrpc.NewNotification(method, params)
	l.mu.Lock()
	defer l.mu.Unlock()
	for changes, filter := range l.all {
		if filter.Accepts(change) && len(changes) < cap(changes) {
			changes <- change
		}
	}
}
