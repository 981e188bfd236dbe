package suspend

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

func request(owner, tool, more string) relay.Exchange {
	return relay.Exchange{Origin: caller.From(caller.Caller{}, owner), Request: puppet.Parse(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q%s,`+
		`"_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`, tool, more))}
}

// answering returns the members that answer the one question of a result.
func answering(asked rawjson.Value, answer string) string {
	return fmt.Sprintf(`,"requestState":%s,"inputResponses":{%q:%s}`, asked.Get("requestState"), asked.Get("inputRequests").Names()[0], answer)
}

func askOne(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	responses, err := Ask(ctx, rawjson.NewObject().With("key", rawjson.NewObject().WithText("method", method).With("params", params)))
	return responses.Get("key"), err
}

func askOnce(ctx context.Context, _ *Call) (rawjson.Value, error) {
	return askOne(ctx, mcp.Elicit, nil)
}

type nameKey struct{}

func TestWorkRunsOnceThroughManyRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, runs := NewCalls(t.Context()), 0
		ctx, endRequest := context.WithCancel(context.WithValue(t.Context(), nameKey{}, "ann"))
		result := rig.Must(calls.Start(ctx, request("a", "t", ""), func(ctx context.Context, _ *Call) (rawjson.Value, error) {
			runs++
			first, _ := askOne(ctx, mcp.Elicit, rawjson.Value(`"first?"`))
			second, err := askOne(ctx, mcp.Elicit, rawjson.Value(`"second?"`))
			return rawjson.ArrayOf(first, second, rawjson.Quote(ctx.Value(nameKey{}).(string))), err
		}))(t)
		endRequest()
		puppet.Match(t, result, `input_required.*"first\?"`)
		result = rig.Must(calls.Resume(t.Context(), request("a", "t", answering(result, "7"))))(t)
		puppet.Match(t, result, `input_required.*"key".*"first\?"`)
		result = rig.Must(calls.Resume(t.Context(), request("a", "t", answering(result, `{"n":1}`))))(t)
		puppet.Match(t, result, `input_required.*"input-2".*"second\?"`)
		result = rig.Must(calls.Resume(t.Context(), request("a", "t", answering(result, `{"n":2}`))))(t)
		puppet.Match(t, fmt.Sprintf("%s %d", result, runs), `^\[{"n":1},{"n":2},"ann"\] 1$`)
	})
}

func TestAParkedCallIsGivenOnceAndOnlyToItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := NewCalls(t.Context())
		answer := answering(rig.Must(calls.Start(t.Context(), request("a", "t", ""), askOnce))(t), `{"yes":1}`)
		for _, c := range []struct{ owner, tool, want string }{{"b", "t", "unknown"}, {"a", "other", "unknown"}, {"a", "t", "yes"}, {"a", "t", "unknown"}} {
			result, err := calls.Resume(t.Context(), request(c.owner, c.tool, answer))
			puppet.Match(t, fmt.Sprintf("%s %v", result, err), c.want)
		}
	})
}

func TestAClientThatStaysAwayNeverCountsAsAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, start := NewCalls(t.Context()), time.Now()
		var got error
		asked := rig.Must(calls.Start(t.Context(), request("a", "t", ""), func(ctx context.Context, _ *Call) (rawjson.Value, error) {
			_, got = askOne(ctx, mcp.Elicit, nil)
			return nil, got
		}))(t)
		calls.Wait()
		puppet.Match(t, fmt.Sprint(time.Since(start), " ", got), "^5m0s .*the client has gone")
		_, err := calls.Resume(t.Context(), request("a", "t", answering(asked, "{}")))
		puppet.Match(t, fmt.Sprint(err), "has expired")
	})
}

func TestOnlyWhatTheClientDeclaresIsAsked(t *testing.T) {
	_, err := NewCalls(t.Context()).Start(t.Context(), request("a", "t", ""), func(ctx context.Context, _ *Call) (rawjson.Value, error) {
		return askOne(ctx, mcp.Sample, nil)
	})
	puppet.Match(t, fmt.Sprint(err), "needs sampling")
}

func TestParkingHasALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := NewCalls(t.Context())
		for range maxParked {
			rig.Must(calls.Start(t.Context(), request("a", "t", ""), askOnce))(t)
		}
		_, err := calls.Start(t.Context(), request("a", "t", ""), askOnce)
		puppet.Match(t, fmt.Sprint(err), "too many calls")
		calls.Wait()
		rig.Must(calls.Start(t.Context(), request("a", "t", ""), askOnce))(t)
	})
}

func TestCallsThatHaveGivenUpMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := NewCalls(t.Context())
		for range maxParked {
			rig.Must(calls.Start(t.Context(), request("a", "t", ""), func(ctx context.Context, call *Call) (rawjson.Value, error) {
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				return askOnce(ctx, call)
			}))(t)
		}
		calls.Wait()
		rig.Must(calls.Start(t.Context(), request("b", "t", ""), askOnce))(t)
	})
}

func TestANullStateBeginsACall(t *testing.T) {
	if IsContinuation(request("a", "t", `,"requestState":null`).Request) {
		t.Error("it was taken for a later round")
	}
}
