package catalog

import (
	"context"
	"fmt"
	"testing"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func TestFindReadsNoMorePagesThanItNeeds(t *testing.T) {
	pages := map[string]string{"": `{"tools":[{"name":"a"}],"nextCursor":"2"}`, "2": `{"tools":[{"name":"b"}]}`}
	for name, want := range map[string]string{"a": `1 {"name":"a"}`, "b": `2 {"name":"b"}`, "c": "2 "} {
		asked := 0
		server := relay.Func(func(_ context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
			if asked++; x.Origin.Who().Name != "ada" {
				t.Error("the lookup is not the caller's")
			}
			return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(pages[x.Request.Params.Get("cursor").Text()]), nil), nil
		})
		x := relay.Exchange{Request: jsonrpc.NewRequest(rawjson.Int(1), mcp.CallTool, nil), Origin: caller.From(caller.Caller{Name: "ada"}, "")}
		found, err := Find(t.Context(), server, x, mcp.Tools(), mcp.Lookup{Name: name})
		if got := fmt.Sprintf("%d %s", asked, []byte(found)); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
		}
	}
}
