package client

import (
	"cmp"
	"context"
	"sync"
	"time"

	"mcpq/auth"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxAtOnce is how many servers ForEach works on at once.
const maxAtOnce = 32

// ForEach calls do concurrently for each index from 0 to count-1, and returns when all the calls are done.
func ForEach(count int, do func(i int)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, maxAtOnce)
	for i := range count {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			do(i)
		})
	}
	all.Wait()
}

// A Report is the outcome of checking one server.
type Report struct {
	Name         string         `json:"name"`
	OK           bool           `json:"ok"`
	Error        rawjson.Value  `json:"error,omitzero"`
	LatencyMs    float64        `json:"latencyMs,omitzero"`
	Transport    string         `json:"transport,omitzero"`
	Protocol     string         `json:"protocol,omitzero"`
	ServerInfo   rawjson.Value  `json:"serverInfo,omitzero"`
	Instructions rawjson.Value  `json:"instructions,omitzero"`
	Capabilities rawjson.Value  `json:"capabilities,omitzero"`
	Counts       map[string]int `json:"counts,omitzero"`
	Card         rawjson.Value  `json:"card,omitzero"`
	Login        *auth.State    `json:"login,omitzero"`
}

// Describe fills the report with the server's own details and the number of items in each list. start is when connecting began.
func (c *Client) Describe(ctx context.Context, r *Report, start time.Time) error {
	server := c.Conn.Server()
	r.LatencyMs = float64(time.Since(start).Microseconds()) / 1000
	r.Transport, r.Protocol, r.Counts = string(server.Transport), server.Version, map[string]int{}
	if c.Session != nil {
		r.Transport = cmp.Or(c.Session.Transport, r.Transport)
	}
	r.ServerInfo, r.Instructions, r.Capabilities = server.Info, server.Instructions, server.Capabilities
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	for _, list := range mcp.EveryList() {
		if c.Has(list) {
			items, err := c.List(ctx, list)
			if err != nil {
				return err
			}
			r.Counts[list.Name] = len(items)
		}
	}
	if catalog.IsGroup(c.Conn) { // A group's lists silently omit dead members, so check for those.
		return catalog.Of(c.Conn).Check(ctx)
	}
	return nil
}
