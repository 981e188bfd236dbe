//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpq/test/peer"
	"mcpq/test/rig"
)

// TestBridgeMatrix has the official SDK's client use the SDK's server through
// each face, for each pair of eras, and through a group.
func TestBridgeMatrix(t *testing.T) {
	t.Parallel()
	for _, face := range []string{"serve-stdio", "proxy", "proxy --shared", "sse"} {
		for hostEra, revision := range map[string]string{"legacy": "2025-11-25", "modern": "2026-07-28"} {
			for _, server := range []string{"stdio legacy", "stdio modern", "http legacy", "http modern"} {
				if hostEra == "modern" && face != "serve-stdio" && face != "proxy" {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s host/%s server", face, hostEra, server), func(t *testing.T) {
					s := newSandbox(t)
					connectHost(s, transportFor(s, face, s.server(strings.Fields(server)...)), revision).checkAll()
				})
				t.Run(fmt.Sprintf("%s/%s host/group with %s server", face, hostEra, server), func(t *testing.T) {
					s := newSandbox(t)
					s.run(append([]string{"mcpq", "config", "add", "p"}, s.server(strings.Fields(server)...)...)...)
					h := connectHost(s, transportFor(s, face, []string{"group:demo,p"}), revision)
					h.prefix = "p__"
					h.checkAll()
				})
			}
		}
	}
}

func transportFor(s sandbox, face string, server []string) mcp.Transport {
	switch face {
	case "serve-stdio":
		return &mcp.CommandTransport{Command: s.command(append([]string{"mcpq", "serve-stdio"}, server...)...)}
	case "sse":
		return &mcp.SSEClientTransport{Endpoint: s.proxy(server...).at("/sse")}
	default:
		return &mcp.StreamableClientTransport{Endpoint: s.proxy(append(strings.Fields(face)[1:], server...)...).url}
	}
}

type sdkHost struct {
	sandbox
	session           *mcp.ClientSession
	progress, updates chan string
	// prefix is what a group puts in front of the server's names.
	prefix string
}

func connectHost(s sandbox, transport mcp.Transport, revision string) *sdkHost {
	h := &sdkHost{sandbox: s, progress: make(chan string, 100), updates: make(chan string, 10000)}
	client := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			h.progress <- fmt.Sprint(r.Params.ProgressToken, r.Params.Progress)
		},
		ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { h.updates <- r.Params.URI },
	})
	h.session = rig.Must(client.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))(s)
	s.Cleanup(func() { _ = h.session.Close() })
	s.expect(h.session.InitializeResult().ProtocolVersion, "^"+revision+"$")
	return h
}

func (h *sdkHost) checkAll() {
	h.checkCalls()
	h.checkProgress()
	h.checkElicitation()
	h.checkSubscription()
	h.checkCancellation()
}

func (h *sdkHost) call(params *mcp.CallToolParams) string {
	h.Helper()
	params.Name = h.prefix + params.Name
	ctx, cancel := context.WithTimeout(h.Context(), rig.Timeout)
	defer cancel()
	var text string
	for _, block := range rig.Must(h.session.CallTool(ctx, params))(h).Content {
		text += block.(*mcp.TextContent).Text
	}
	return text
}

func (h *sdkHost) checkCalls() {
	var names []string
	for tool, err := range h.session.Tools(h.Context(), nil) {
		if name, isServers := strings.CutPrefix(rig.Must(tool, err)(h).Name, h.prefix); isServers {
			names = append(names, name)
		}
	}
	h.expect(strings.Join(names, " "), "^ask count .* visit$")
	h.expect(h.call(&mcp.CallToolParams{Name: "show", Arguments: map[string]string{"region": "Zürich"}}), `^\{"region":"Zürich"\}$`)
}

func (h *sdkHost) checkProgress() {
	params := &mcp.CallToolParams{Name: "progress"}
	params.SetProgressToken("mine")
	h.expect(h.call(params), "^done$")
	h.expect(receive(h.sandbox, h.progress)+receive(h.sandbox, h.progress)+receive(h.sandbox, h.progress), "^mine1mine2mine3$")
}

func (h *sdkHost) checkElicitation() {
	h.expect(h.call(&mcp.CallToolParams{Name: "ask"}), `"name":"Ada"`)
}

func (h *sdkHost) checkSubscription() {
	if err := h.session.Subscribe(h.Context(), &mcp.SubscribeParams{URI: peer.NoteURI}); err != nil {
		h.Fatal(err)
	}
	// The SDK's modern Subscribe returns before the subscription is acknowledged.
	if !rig.Eventually(func() bool { return h.call(&mcp.CallToolParams{Name: "touch"}) == "" && len(h.updates) > 0 }) {
		h.Fatal("no update arrived")
	}
	h.expect(<-h.updates, "^"+peer.NoteURI+"$")
}

func (h *sdkHost) checkCancellation() {
	ctx, cancel := context.WithCancel(h.Context())
	defer cancel()
	go func() { _, _ = h.session.CallTool(ctx, &mcp.CallToolParams{Name: h.prefix + "hang"}) }()
	h.awaitLog("\nhanging", 1)
	cancel()
	h.awaitLog("\ncancelled", 1)
	h.expect(h.call(&mcp.CallToolParams{Name: "count"}), "^1$")
}

func TestExampleManifestWithTheSDK(t *testing.T) {
	t.Parallel()
	for _, face := range []string{"serve-stdio", "proxy"} {
		for _, revision := range []string{"2025-11-25", "2026-07-28"} {
			t.Run(face+"/"+revision, func(t *testing.T) {
				s := newSandbox(t)
				h := connectHost(s, transportFor(s, face, []string{"script:" + rig.Root() + "/examples/tools.json"}), revision)
				s.expect(h.call(&mcp.CallToolParams{Name: "greet", Arguments: map[string]string{"name": "$(id)"}}), `^hello \$\(id\)$`)
				s.expect(h.call(&mcp.CallToolParams{Name: "nap", Arguments: map[string]int{"seconds": 0}}), "^rested")
				read := rig.Must(h.session.ReadResource(s.Context(), &mcp.ReadResourceParams{URI: "example://manifest"}))(s)
				s.expect(read.Contents[0].Text, `"greet"`)
				prompt := rig.Must(h.session.GetPrompt(s.Context(), &mcp.GetPromptParams{Name: "explain", Arguments: map[string]string{"topic": "make"}}))(s)
				s.expect(prompt.Messages[0].Content.(*mcp.TextContent).Text, "^Explain make")
			})
		}
	}
}
