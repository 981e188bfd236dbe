package mcpconn_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"mcpq/mcpconn"
)

// greeter stands in for a real server in the examples. A program would give
// Connect a Command or an Endpoint.
func greeter() mcpconn.Target {
	return mcpconn.InProcess{Name: "greeter", Exchange: func(_ context.Context, x mcpconn.Exchange) (*mcpconn.Message, error) {
		request := x.Request
		reply := func(result string) (*mcpconn.Message, error) {
			return mcpconn.NewResponse(request.ID, mcpconn.Value(result), nil), nil
		}
		switch name := request.Params.Get("inputResponses", "who", "content", "name"); {
		case request.Method == "server/discover":
			return reply(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
		case request.Method == "tools/list":
			return reply(`{"tools":[{"name":"count"},{"name":"greet"}]}`)
		case request.Params.Get("name").Is("count"):
			for _, step := range []string{"one", "two"} {
				progress := mcpconn.Value(`{}`).With("progressToken", request.Params.Get("_meta", "progressToken")).WithText("message", step)
				x.Related(mcpconn.NewNotification("notifications/progress", progress))
			}
			return reply(`{"structuredContent":{"total":9007199254740993}}`)
		case !request.Params.Get("name").Is("greet"):
			return mcpconn.NewResponse(request.ID, nil, &mcpconn.Error{Code: -32602, Message: "unknown tool"}), nil
		case name == nil:
			return reply(`{"resultType":"input_required","inputRequests":{"who":{"method":"elicitation/create","params":{"message":"Name?"}}}}`)
		default:
			return reply(`{"structuredContent":{"greeted":` + string(name) + `}}`)
		}
	}}
}

func mustConnect() *mcpconn.Conn {
	conn, err := mcpconn.Connect(context.Background(), greeter(), mcpconn.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return conn
}

func ExampleConnect() {
	ctx := context.Background()
	conn, err := mcpconn.Connect(ctx, greeter(), mcpconn.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	tools, err := conn.List(ctx, mcpconn.Tools())
	fmt.Println(conn.Server().Version, err)
	for _, tool := range tools.Items {
		fmt.Println(tool.Get("name").Text())
	}
	// Output:
	// 2026-07-28 <nil>
	// count
	// greet
}

func ExampleHandler_notify() {
	conn := mustConnect()
	defer conn.Close()

	params := mcpconn.Value(`{"name":"count","_meta":{"progressToken":"mine"}}`)
	result, err := conn.Call(context.Background(), "tools/call", params, mcpconn.Handler{
		Notify: func(m *mcpconn.Message) { fmt.Println(m.Method, m.Params.Get("message").Text()) },
	})
	fmt.Printf("%s %v\n", result.Get("structuredContent", "total"), err)
	// Output:
	// notifications/progress one
	// notifications/progress two
	// 9007199254740993 <nil>
}

func ExampleHandler_answer() {
	conn := mustConnect()
	defer conn.Close()

	result, err := conn.Call(context.Background(), "tools/call", mcpconn.Value(`{"name":"greet"}`), mcpconn.Handler{
		Answer: func(_ context.Context, question *mcpconn.Message) (mcpconn.Value, error) {
			fmt.Println(question.Params.Get("message").Text())
			return mcpconn.Value(`{"action":"accept","content":{"name":"Ada"}}`), nil
		},
	})
	fmt.Println(result.Get("structuredContent", "greeted").Text(), err)
	// Output:
	// Name?
	// Ada <nil>
}

func ExampleError() {
	conn := mustConnect()
	defer conn.Close()

	_, err := conn.Call(context.Background(), "tools/call", mcpconn.Value(`{"name":"absent"}`), mcpconn.Handler{})
	if refusal, ok := errors.AsType[*mcpconn.Error](err); ok {
		fmt.Println(mcpconn.KindOf(err), refusal.Code, refusal.Message)
	}
	// Output: rpc -32602 unknown tool
}
