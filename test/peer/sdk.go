package peer

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// NoteURI is the resource that the tool "touch" changes.
const NoteURI = "peer://note"

const anyObject = `{"type":"object"}`

type sdkServer struct {
	*mcp.Server
	Quirks
	calls, touches atomic.Int64
}

// NewSDK returns a server that is "legacy", "modern", or else both.
func NewSDK(q Quirks) *mcp.Server {
	options := &mcp.ServerOptions{
		Instructions: "Use with care.", PageSize: 4,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Argument.Value + "-completed"}}}, nil
		},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) {
			if q.Has("ttl") {
				c.TTLMs = 3600000
			}
		},
	}
	switch {
	case q.Has("modern"):
		options.SupportedProtocolVersions = []string{"2026-07-28"}
	case q.Has("legacy"):
		options.SupportedProtocolVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	}
	s := &sdkServer{Server: mcp.NewServer(&mcp.Implementation{Name: "peer", Version: "1.2.3"}, options), Quirks: q}
	s.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			q.note("got %s", method)
			return next(ctx, method, r)
		}
	})
	s.addTools()
	s.addQuestions()
	s.addContent()
	return s.Server
}

func say(format string, args ...any) (*mcp.CallToolResult, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}, nil
}

func (s *sdkServer) tool(name, schema string, run mcp.ToolHandler) {
	s.AddTool(&mcp.Tool{Name: name, Description: "The " + name + " tool", InputSchema: json.RawMessage(schema)}, run)
}

func (s *sdkServer) addTools() {
	s.tool("show", `{"type":"object","properties":{"zip":{"type":"string"},"ver":{"type":"number"},"id":{"type":"integer"},
		"region":{"type":"string","x-mcp-header":"Region"}}}`, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return say("%s", r.Params.Arguments)
	})
	s.tool("count", anyObject, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return say("%d", s.calls.Add(1))
	})
	s.tool("fail", anyObject, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result, err := say("it broke")
		result.IsError = true
		return result, err
	})
	s.tool("refuse", anyObject, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: 4242, Message: "no thanks", Data: json.RawMessage(`{"why":"because"}`)}
	})
	s.tool("progress", anyObject, s.progress)
	s.tool("hang", anyObject, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.note("hanging")
		<-ctx.Done()
		s.note("cancelled")
		return nil, ctx.Err()
	})
	s.tool("touch", anyObject, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.touches.Add(1)
		return &mcp.CallToolResult{}, s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: NoteURI})
	})
	s.tool("grow", anyObject, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.tool("grown", anyObject, s.progress)
		return say("grew")
	})
}

func (s *sdkServer) progress(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	for step := range 3 {
		if token := r.Params.GetProgressToken(); token != nil {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(step + 1), Total: 3})
		}
	}
	_ = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "made progress"})
	return say("done")
}

// addQuestions relies on the SDK to turn input requests into server requests for legacy clients.
func (s *sdkServer) addQuestions() {
	asking := func(name string, question mcp.InputRequest) {
		s.tool(name, anyObject, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer, answered := r.Params.InputResponses["q"]
			if !answered {
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": question}, RequestState: "asked"}, nil
			}
			encoded, _ := json.Marshal(answer)
			s.note("answered %s", encoded)
			return say("%s", encoded)
		})
	}
	asking("ask", &mcp.ElicitParams{Message: "Who are you?", RequestedSchema: json.RawMessage(`{"type":"object","required":["name"],
		"properties":{"name":{"type":"string"},"age":{"type":"integer","default":30}}}`)})
	asking("visit", &mcp.ElicitParams{Mode: "url", Message: "Connect your account", URL: "https://example.com/connect", ElicitationID: "e1"})
	asking("roots", &mcp.ListRootsParams{})
	asking("sample", &mcp.CreateMessageParams{MaxTokens: 10, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "ping"}}}})
}

func (s *sdkServer) addContent() {
	contents := func(c func(uri string) mcp.ResourceContents) mcp.ResourceHandler {
		return func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{new(c(r.Params.URI))}}, nil
		}
	}
	s.AddResource(&mcp.Resource{URI: NoteURI, Name: "note"}, contents(func(string) mcp.ResourceContents {
		return mcp.ResourceContents{Text: fmt.Sprintf("touched %d times", s.touches.Load())}
	}))
	s.AddResource(&mcp.Resource{URI: "peer://blob", Name: "blob"}, contents(func(string) mcp.ResourceContents {
		return mcp.ResourceContents{Blob: []byte("\x00\xff\r\n")}
	}))
	s.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "peer://item/{id}", Name: "item"}, contents(func(uri string) mcp.ResourceContents {
		return mcp.ResourceContents{Text: uri + "\n"}
	}))
	s.AddPrompt(&mcp.Prompt{Name: "chat", Arguments: []*mcp.PromptArgument{{Name: "topic", Required: true}}},
		func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{
				{Role: "user", Content: &mcp.TextContent{Text: "Tell me about " + r.Params.Arguments["topic"]}},
				{Role: "assistant", Content: &mcp.TextContent{Text: "Gladly"}},
			}}, nil
		})
}
