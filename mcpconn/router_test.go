package mcpconn_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/mcpconn"
	"mcpq/test/puppet"
)

const question = `"id":"q","method":"elicitation/create"`

func TestClientsWithTheSameIdsGetTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, p := connectLegacy(t, mcpconn.Options{Bridge: mcpconn.BridgeOptions{Shared: true}})
		ann := startCall(t.Context(), conn, "ann")
		anns := p.Expect("ann")
		bob := startCall(t.Context(), conn, "bob")
		bobs := p.Expect("bob")

		p.Send(`"method":"notifications/progress","params":{"progressToken":%s,"message":"bob's"}`, bobs.Params.Get("_meta", "progressToken"))
		puppet.Match(t, (<-bob.related).Raw, `"progressToken":1,"message":"bob's"`)
		p.Reply(bobs, `"for bob"`)
		p.Reply(anns, `"for ann"`)
		puppet.Match(t, puppet.Outcome(t, ann.Attempt), `"id":1,"result":"for ann"`)
		puppet.Match(t, puppet.Outcome(t, bob.Attempt), `"id":1,"result":"for bob"`)
		if len(ann.related) > 0 {
			t.Errorf("ann got %s", (<-ann.related).Raw)
		}
	})
}

func TestAQuestionGoesOnlyWhereItMustBelong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, p := connectLegacy(t, mcpconn.Options{Bridge: mcpconn.BridgeOptions{Shared: true}})
		annsContext, cancel := context.WithCancel(t.Context())
		startCall(annsContext, conn, "ann")
		p.Expect("ann")
		bob := startCall(t.Context(), conn, "bob")
		p.Expect("bob")
		p.Send(question)
		p.Expect(`"id":"q","error"`)

		// The server may go on with a call that was cancelled, for a time.
		cancel()
		p.Expect("notifications/cancelled")
		time.Sleep(4 * time.Minute)
		p.Send(question)
		p.Expect(`"id":"q","error"`)

		time.Sleep(2 * time.Minute)
		p.Send(question)
		asked := <-bob.related
		conn.Reply(asked, mcpconn.Value(`"yes"`), nil)
		p.Expect(`"id":"q","result":"yes"`)
		conn.Reply(asked, mcpconn.Value(`"again"`), nil)
		p.ExpectNothing()
	})
}

func TestAQuestionAboutATaskWaitsForWhoeverAwaitsThat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, p := connectLegacy(t, mcpconn.Options{Bridge: mcpconn.BridgeOptions{Shared: true}})
		p.Send(question + `,"params":{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t"}}}`)
		p.ExpectNothing()
		go func() {
			_, _ = conn.Call(t.Context(), "tasks/result", mcpconn.Value(`{"taskId":"t"}`), mcpconn.Handler{
				Answer: func(context.Context, *mcpconn.Message) (mcpconn.Value, error) { return mcpconn.Value(`"late"`), nil },
			})
		}()
		puppet.Match(t, string(p.Expect("").Raw)+string(p.Expect("").Raw), `"id":"q","result":"late"`)
	})
}

func TestNothingComesForACallThatIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, p := connectLegacy(t, mcpconn.Options{})
		over := startCall(t.Context(), conn, "ann")
		p.Reply(p.Expect("ann"), "{}")
		<-over.Done()
		p.Send(`"method":"notifications/progress","params":{"progressToken":1}`)
		if synctest.Wait(); len(over.related) > 0 {
			t.Errorf("got %s", (<-over.related).Raw)
		}
	})
}

func TestALateAnswerIsNotTakenForTheSameIdInTheOtherType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _, p := connectLegacy(t, mcpconn.Options{Bridge: mcpconn.BridgeOptions{ForHost: true}})
		ctx, cancel := context.WithCancel(t.Context())
		startCall(ctx, conn, "number")
		number := p.Expect("number")
		cancel()
		p.Expect("notifications/cancelled")
		text := wait.Start(func() (*mcpconn.Message, error) {
			return conn.Exchange(t.Context(), mcpconn.Exchange{Request: mcpconn.NewRequest(mcpconn.Value(`"1"`), "ping", nil)})
		})
		ping := p.Expect("ping")
		p.ExpectNothing()
		p.Reply(number, `"late"`)
		p.Reply(ping, `"pong"`)
		puppet.Match(t, puppet.Outcome(t, text), `"id":"1","result":"pong"`)
	})
}
