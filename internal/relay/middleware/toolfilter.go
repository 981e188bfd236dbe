package middleware

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolFilter hides tools and refuses calls to them. In its patterns, * stands
// for any text and ? for any one character. Deny wins over Allow, and ignores case.
type ToolFilter struct{ Allow, Deny []string }

// Middleware returns the policy, or nil if the filter is empty. It looks at every
// message, because a server might run a call that comes as a notification.
func (f ToolFilter) Middleware() relay.Middleware {
	if len(f.Allow)+len(f.Deny) == 0 {
		return nil
	}
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		if err := f.admit(x.Request); err != nil {
			return nil, err
		}
		answer, err := next.Exchange(ctx, x)
		if answer != nil && answer.Result != nil && x.Request.Method == mcp.ListTools {
			answer = f.hide(answer)
		}
		return answer, err
	})
}

func (f ToolFilter) permits(name string) bool {
	// Servers differ in what they make of such names, so none can be vouched for.
	odd := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }
	if name == "" || strings.ContainsFunc(name, odd) || strings.TrimSpace(name) != name {
		return false
	}
	allows := func(pattern string) bool { return matchGlob(pattern, name) }
	denies := func(pattern string) bool { return matchGlob(strings.ToLower(pattern), strings.ToLower(name)) }
	return (len(f.Allow) == 0 || slices.ContainsFunc(f.Allow, allows)) && !slices.ContainsFunc(f.Deny, denies)
}

// admit refuses a call to a hidden tool, and any message that a server with
// another JSON parser might read as one.
func (f ToolFilter) admit(m *jsonrpc.Message) error {
	isCall := strings.EqualFold(strings.TrimSpace(m.Method), mcp.CallTool)
	if hasAmbiguousEnvelope(m) || isCall && isAmbiguous(m.Params, "name") ||
		strings.ContainsFunc(m.Method, unicode.IsControl) || m.Method == "" && m.Raw.Get("method") != nil {
		return ambiguousMessage()
	}
	if name := m.Params.Get("name").Text(); isCall && !f.permits(name) {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "unknown tool %q", name)
	}
	return nil
}

func (f ToolFilter) hide(answer *jsonrpc.Message) *jsonrpc.Message {
	visible := answer.Result.Get("tools").Filtered(func(tool rawjson.Value) bool { return f.permits(tool.Get("name").Text()) })
	return answer.WithResult(answer.Result.With("tools", visible))
}

// matchGlob differs from path.Match in that a slash is an ordinary character.
func matchGlob(glob, text string) bool {
	pattern, name := []rune(glob), []rune(text)
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(pattern[p:]), "*") == ""
}
