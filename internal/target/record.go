package target

import (
	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/relay"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/servers/replay"
	"mcpq/internal/store/recording"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// maxRelated limits the total size of one exchange's notifications, which are buffered until the exchange ends.
const maxRelated = 64 << 20

// record writes the route's exchanges to a recording as its user sees them, after the entry's rules have been applied. For a group it records
// the group's answers, not those of the members.
func (r *Route) record(out *recording.Writer) {
	alsoTell := r.Options.OnGreeting
	r.Options.OnGreeting = func(server mcpconn.ServerDetails) {
		if alsoTell != nil {
			alsoTell(server)
		}
		method := mcp.GreetingMethod(server.Modern())
		out.Add(recording.Exchange{Request: jsonrpc.NewRequest(server.Greeting.ID, method, nil).Raw, Answer: server.Greeting.Raw})
	}
	r.Options.Intercept = relay.Around(relay.Intercept(middleware.Record{
		Add: func(request, answer rawjson.Value, related []rawjson.Value) {
			out.Add(recording.Exchange{Request: request, Answer: answer, Related: related})
		},
		Limit:    maxRelated,
		Overflow: func() { out.Lose("one request had over " + units.FormatSize(maxRelated) + " of notifications") },
	}.Middleware()), r.Options.Intercept)
}

func (o *Opener) openReplay(r *Route, path string) error {
	exchanges, err := recording.Read(path, o.Streams.Warn)
	if err == nil {
		r.Target = replay.Target(r.Alias, exchanges, o.Streams.Secrets.RedactJSON)
	}
	return fault.Usage.Wrap(err)
}
