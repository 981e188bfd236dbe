package peer

import (
	"encoding/json"
	"fmt"
	"strings"
)

// stock serves the quirk "stocked": a resource, a prompt and an event under each of a few names. It returns nothing for other requests.
func (r *Raw) stock(m rawMessage) string {
	list := func(member, item string) string {
		var items []string
		for _, name := range []string{"open", "secret", "linked"} {
			items = append(items, fmt.Sprintf(item, name))
		}
		return m.result(`{%q:[%s]}`, member, strings.Join(items, ","))
	}
	switch m.Method {
	case "resources/list":
		return list("resources", `{"name":%[1]q,"uri":"test://%[1]s"}`)
	case "resources/templates/list":
		return m.result(`{"resourceTemplates":[]}`)
	case "prompts/list":
		return list("prompts", `{"name":%q}`)
	case "events/list":
		return list("events", `{"name":%q,"delivery":["poll"]}`)
	case "resources/read":
		return m.result(`{"contents":[{"uri":%q,"text":"stocked"}]}`, m.Params.URI)
	case "prompts/get":
		return m.result(`{"messages":[]}`)
	default:
		return ""
	}
}

// question asks the client in the way of the server's era, and answers the call with what the client says.
func (r *Raw) question(m rawMessage, method, params string, send func(string)) string {
	switch {
	case !r.Has("modern"):
		return m.say(r.ask(send, method, params))
	case m.Params.InputResponses != nil:
		return m.say(string(m.Params.InputResponses))
	default:
		return m.result(`{"resultType":"input_required","requestState":%q,"inputRequests":{"q":{"method":%q,"params":%s}}}`, params, method, params)
	}
}

func onSubscription(id json.RawMessage, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{%s"_meta":{"io.modelcontextprotocol/subscriptionId":%s}}}`, method, params, id)
}

// acknowledge agrees to tell of changes to the tools, and leaves the subscription open.
func (r *Raw) acknowledge(m rawMessage, send func(string)) (noAnswer string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listening = append(r.listening, m.ID)
	send(onSubscription(m.ID, "notifications/subscriptions/acknowledged", `"notifications":{"toolsListChanged":true},`))
	return ""
}

func (r *Raw) announceToListeners(send func(string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range r.listening {
		send(onSubscription(id, "notifications/tools/list_changed", ""))
	}
}
