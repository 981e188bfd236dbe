package middleware

import (
	"context"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A Pin hides and refuses each tool and prompt that is not as the user has accepted it. It
// asks for the list before each use, since a server may change an item without saying so.
type Pin struct {
	Accepts func(list mcp.List, item rawjson.Value) bool
	// Instructions returns what takes the place of the server's.
	Instructions func(given rawjson.Value) rawjson.Value
}

// NotAsPinned says nothing of the difference or of how to accept it, because a model may read it.
func NotAsPinned(list mcp.List, name string) error {
	return fault.Protocol.Errorf("the %s %q is refused, since it is not as it was pinned", list.Singular(), name)
}

// Middleware looks at every message, because a server might run a call that comes as a notification.
func (p Pin) Middleware() relay.Middleware {
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if err := p.admit(ctx, x, next); err != nil {
			return nil, err
		}
		answer, err := next.Exchange(ctx, x)
		if err != nil || answer == nil || answer.Result == nil {
			return answer, err
		}
		switch list, _ := mcp.ListOf(x.Request.Method); {
		case list == mcp.Tools(), list == mcp.Prompts():
			kept := answer.Result.Get(list.Member).Filtered(func(item rawjson.Value) bool { return p.Accepts(list, item) })
			answer = answer.WithResult(answer.Result.Without(list.Member).With(list.Member, kept))
		case x.Request.Method == mcp.Discover, x.Request.Method == mcp.Initialize:
			answer = answer.WithResult(mcp.WithInstructions(answer.Result, p.Instructions))
		}
		return answer, nil
	})
}

func (p Pin) admit(ctx context.Context, x relay.Exchange, next relay.Upstream) error {
	name, isCall, err := calledTool(x.Request)
	list := mcp.Tools()
	switch isPrompt := strings.EqualFold(strings.TrimSpace(x.Request.Method), mcp.GetPrompt); {
	case err != nil, !isCall && !isPrompt:
		return err
	case isAmbiguous(x.Request.Params, "name"):
		return ambiguousMessage()
	case isPrompt:
		list = mcp.Prompts()
	}
	if !x.Request.IsRequest() {
		return NotAsPinned(list, name)
	}
	for item, err := range relay.Items(relay.Guarding(ctx, name), next, x, list) {
		if err != nil || item.Get("name").Is(name) && p.Accepts(list, item) {
			return err
		}
	}
	return NotAsPinned(list, name)
}
