package middleware

import (
	"context"
	"testing"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func TestOnlyAListThatIsEverybodysStaysPublic(t *testing.T) {
	server := relay.Func(func(_ context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
		return relay.Respond(x.Request, rawjson.Value(`{"tools":[],"cacheScope":"public"}`), nil)
	})
	x := relay.Exchange{Request: jsonrpc.NewRequest(rawjson.Int(1), mcp.ListTools, nil)}
	for want, rule := range map[string]*caller.Access{"public": nil, "private": {}} {
		x.Origin = caller.From(caller.Caller{Access: rule}, "")
		answer, err := PrivateToCallers()(server).Exchange(t.Context(), x)
		if err != nil || !answer.Result.Get("cacheScope").Is(want) {
			t.Errorf("got %s, %v; want it %s", answer.Raw, err, want)
		}
	}
}
