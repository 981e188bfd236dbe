package proxy_test

import (
	"testing"
	"testing/synctest"

	"mcpq/proxy"
)

func TestAListThatANoticeOvertakesIsNotReliedOnAgain(t *testing.T) {
	const (
		announcing = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}}}`
		marked     = `{"tools":[{"name":"look","annotations":{"readOnlyHint":true}}]}`
		call       = `"id":%d,"method":"tools/call","params":{"name":"look"}`
	)
	synctest.Test(t, func(t *testing.T) {
		r := newStdioRigGreeted(t, announcing, proxy.Options{Rule: proxy.Rule{ReadOnly: true}})
		r.host.Send(call, 1)
		list := r.server.Expect("tools/list")
		r.server.Send(`"method":"notifications/tools/list_changed"`)
		r.host.Expect("list_changed")
		r.server.Reply(list, marked)
		r.server.Reply(r.server.Expect("tools/call"), "{}")
		r.host.Expect(`"id":1,"result"`)

		r.host.Send(call, 2)
		r.server.Reply(r.server.Expect("tools/list"), `{"tools":[{"name":"look"}]}`)
		r.host.Expect(`"id":2,"error"`)
		r.server.ExpectNothing()
	})
}
