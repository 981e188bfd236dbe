package group

import (
	"context"
	"fmt"
	"strings"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// capabilities declares everything that a member might support, since a member may join after the handshake.
const capabilities = `{"tools":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},` +
	`"prompts":{"listChanged":true},"completions":{},"logging":{}}`

func (c *connection) info() rawjson.Value { return mcp.Implementation(mcp.GroupName, c.Version) }

func (c *connection) greet(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	result := rawjson.NewObject()
	switch requested := x.Request.Params.Get("protocolVersion").Text(); {
	case x.Request.Method == mcp.Discover && !mcp.IsModern(x.Request):
		return refuse(x, jsonrpc.MethodNotFound(mcp.Discover))
	case x.Request.Method == mcp.Discover:
		c.hello.CompareAndSwap(nil, x.Request)
		result = result.With("supportedVersions", rawjson.Of(mcp.Versions())).With("capabilities", mcp.WithTasks(withExtensions(rawjson.Value(capabilities))))
	default: // An initialize may follow a server/discover that the host gave up on, so it replaces hello.
		c.hello.Store(x.Request)
		if !mcp.IsLegacy(requested) {
			requested = mcp.LegacyVersion
		}
		const tasks = `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`
		result = result.WithText("protocolVersion", requested).
			With("capabilities", withExtensions(rawjson.Value(capabilities)).With("tasks", rawjson.Value(tasks))).With("serverInfo", c.info())
	}
	x.MarkSent()
	// A host receives instructions only in the handshake, so gather them now. A command that needs one tool must not
	// start the other members just for their instructions.
	if c.ForHosts || c.Live {
		if _, err := c.gather(ctx, x, mcp.Tools()); err != nil {
			return nil, err
		}
	}
	return c.respond(x, result.WithText("instructions", instructions(c.membersFor(x), func(string) bool { return true })))
}

// instructions joins the members' instructions that wants accepts. It also names every member, so that a model
// with on-demand tools knows what to search for.
func instructions(members []*member, wants func(section string) bool) string {
	var names []string
	var sections strings.Builder
	for _, m := range members {
		names = append(names, m.Name)
		known := m.known(mcp.Tools())
		if known == nil || known.Instructions.Text() == "" || !wants(known.Instructions.Text()) {
			continue
		}
		fmt.Fprintf(&sections, "\n\n## %s\n\n", m.Name)
		if m.prefix != "" {
			fmt.Fprintf(&sections, "The names of its tools and prompts begin with %s here.\n\n", m.sanitizedPrefix)
		}
		sections.WriteString(known.Instructions.Text())
	}
	return "This server combines these servers: " + strings.Join(names, ", ") + "." + sections.String()
}
