package relay

import (
	"context"
	"crypto/rand"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// SideRequest sends an extra request on a middleware's behalf while it handles x, and returns the result. The
// request has the same origin, protocol version, client info and capabilities as x.
func SideRequest(ctx context.Context, next Upstream, x Exchange, method string, params rawjson.Value) (rawjson.Value, error) {
	for _, key := range []string{mcp.MetaVersion, mcp.MetaClientInfo, mcp.MetaCapabilities} {
		params = params.WithPath(x.Request.Params.Get(mcp.Meta, key), mcp.Meta, key)
	}
	x.Request, x.Header = jsonrpc.NewRequest(rawjson.Quote("mcpq-"+rand.Text()), method, params), nil
	answer, err := next.Exchange(ctx, x)
	if err != nil {
		return nil, err
	}
	return answer.Outcome()
}
