package middleware

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/test/puppet"
)

// A stub takes a second over each message, and answers with its params.
type stub struct{ runs atomic.Int64 }

func (s *stub) Exchange(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	s.runs.Add(1)
	return relay.Respond(x.Request, x.Request.Params, wait.For(ctx, time.Second))
}

func start(ctx context.Context, u relay.Upstream, members string) *wait.Attempt[*jsonrpc.Message] {
	x := relay.Exchange{Request: puppet.Parse(`{"jsonrpc":"2.0",` + members + `}`)}
	return wait.Start(func() (*jsonrpc.Message, error) { return u.Exchange(ctx, x) })
}

func expect(ctx context.Context, t *testing.T, u relay.Upstream, members, want string) {
	t.Helper()
	puppet.Match(t, puppet.Outcome(t, start(ctx, u, members)), want)
}

func TestSharedReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const read = `"method":"resources/read","params":{"contents":[],"ttlMs":60000}`
		server, reads := new(stub), &SharedReads{Watch: func(ctx context.Context, _ string, _ func(*jsonrpc.Message)) { <-ctx.Done() }}
		defer reads.Invalidate()
		u := relay.Chain(server, reads.Middleware())
		first := start(t.Context(), u, `"id":1,`+read)
		expect(t.Context(), t, u, `"id":2,`+read, `"id":2,"result"`)
		puppet.Match(t, puppet.Outcome(t, first), `"id":1,"result"`)

		var runs []int64
		for _, meanwhile := range []func(){
			func() { time.Sleep(59 * time.Second) },
			func() { time.Sleep(2 * time.Second) },
			func() { reads.Observe(jsonrpc.NewNotification("notifications/resources/updated", nil)) },
			func() { expect(t.Context(), t, u, `"id":1,"method":"tools/call"`, "result") },
		} {
			meanwhile()
			before := server.runs.Load()
			expect(t.Context(), t, u, `"id":3,`+read, `"id":3,"result"`)
			runs = append(runs, server.runs.Load()-before)
		}
		puppet.Match(t, fmt.Sprint(runs), `^\[0 1 1 1\]$`)
	})
}

func TestTimeoutSparesASubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := relay.Chain(new(stub), Timeout(time.Millisecond))
		expect(t.Context(), t, u, `"id":1,"method":"tools/call"`, "did not answer within 1ms")
		expect(t.Context(), t, u, `"method":"notifications/initialized"`, "within 1ms")
		expect(t.Context(), t, u, `"id":1,"method":"subscriptions/listen"`, "result")
	})
}

func TestFailuresAreEditedAndAServersErrorsAreOnlyMasked(t *testing.T) {
	const text = "password exited; its stderr ended with: private"
	var log strings.Builder
	failures := Failures{Redact: strings.NewReplacer("password", "masked").Replace, OperatorsLog: slog.New(slog.NewTextHandler(&log, nil))}
	for want, err := range map[string]error{
		`"masked exited; ask the operator`:                fault.ForOperator(errors.New(text), "password exited"),
		`"masked exited; its stderr ended with: private"`: jsonrpc.Errorf(1, text),
	} {
		failing := relay.Func(func(context.Context, relay.Exchange) (*jsonrpc.Message, error) { return nil, err })
		expect(t.Context(), t, relay.Chain(failing, failures.Middleware()), `"id":1,"method":"ping"`, `"id":1,"error".*`+want)
	}
	puppet.Match(t, log.String(), "private")

	failures.OperatorsLog = nil // The host is the operator's own.
	failing := relay.Func(func(context.Context, relay.Exchange) (*jsonrpc.Message, error) { return nil, jsonrpc.Errorf(1, text) })
	expect(t.Context(), t, relay.Chain(failing, failures.Middleware()), `"id":1,"method":"ping"`, `"id":1,"error".*`+text)
}

func TestACallerSeesNoCredentialInAFailedResult(t *testing.T) {
	failures := Failures{Redact: strings.NewReplacer("password", "masked").Replace, OperatorsLog: slog.New(slog.DiscardHandler)}
	for _, c := range []struct{ method, result, want string }{
		{"tools/call", `{"isError":true,"n":1.10,"text":"password"}`, `"n":1.10,"text":"masked"`},
		{"tools/call", `{"status":"failed","text":"password"}`, `"password"`},
		{"tasks/get", `{"status":"failed","statusMessage":"password"}`, `"masked"`},
		{"tasks/get", `{"status":"completed","result":{"isError":true,"text":"password"}}`, `"masked"`},
		{"tasks/get", `{"status":"completed","result":{"text":"password"}}`, `"password"`},
	} {
		server := relay.Func(func(_ context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
			return jsonrpc.NewResponse(x.Request.ID, rawjson.Value(c.result), nil), nil
		})
		expect(t.Context(), t, relay.Chain(server, failures.Middleware()), `"id":1,"method":"`+c.method+`"`, c.want)
	}
}
