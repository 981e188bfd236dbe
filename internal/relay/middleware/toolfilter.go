package middleware

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolFilter hides tools and refuses calls to them. In its patterns, * stands
// for any text and ? for any one character. Deny wins over Allow, and ignores case.
type ToolFilter struct {
	Allow, Deny []string
	// Warn, if set, hears once of each pattern that matches nothing in a whole list.
	Warn func(string)
}

// A toolFilter is a ToolFilter at work on one message.
type toolFilter struct {
	ToolFilter
	// outer is the filter that the request has passed before this one, if it has.
	outer *toolFilter
	// accounted has as its keys the patterns that have matched, or have been warned of. It is nil unless the request is for a list.
	accounted *sync.Map
}

type filterKey struct{}

// Middleware returns the policy, or nil if the filter is empty. It looks at every
// message, because a server might run a call that comes as a notification.
func (f ToolFilter) Middleware() relay.Middleware {
	if f.isEmpty() {
		return nil
	}
	accounted := new(sync.Map)
	return relay.OnMessages(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		working := &toolFilter{ToolFilter: f}
		// A caller with a rule may not be shown every tool that this filter is for.
		if x.Request.Method == mcp.ListTools && !caller.Of(ctx).Rule.LimitsServers() {
			working.accounted = accounted
		}
		return working.serve(ctx, x, next)
	})
}

func (f ToolFilter) isEmpty() bool { return len(f.Allow)+len(f.Deny) == 0 }

func filterOf(ctx context.Context) *toolFilter {
	f, _ := ctx.Value(filterKey{}).(*toolFilter) // Most requests pass none.
	return f
}

// IsDenied reports whether a request's caller, or a filter that it has passed, is denied a name. It
// lets a group hold such filters to its members' own names, which only it knows.
func IsDenied(ctx context.Context, name string) bool {
	denied := (&toolFilter{ToolFilter: filterFor(caller.Of(ctx).Rule)}).denies(name)
	for f := filterOf(ctx); f != nil; f = f.outer {
		denied = f.denies(name) || denied // Each is asked, so that each knows that its glob has matched.
	}
	return denied
}

// NoteHidden shows the filters that a list's request has passed a tool that is left out before
// it reaches them. They would otherwise take a glob for that tool to be a mistake.
func NoteHidden(ctx context.Context, name string) {
	for f := filterOf(ctx); f != nil; f = f.outer {
		f.permits(name)
	}
}

func (f *toolFilter) serve(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
	switch name, isCall, err := calledTool(x.Request); {
	case err != nil:
		return nil, err
	case isCall && !f.permits(name):
		return nil, denyTool(ctx, name)
	}
	f.outer = filterOf(ctx)
	answer, err := next.Exchange(context.WithValue(ctx, filterKey{}, f), x)
	if !isToolList(x.Request, answer) {
		return answer, err
	}
	answer = keepTools(ctx, x.Request, answer, func(tool rawjson.Value) bool { return f.permits(tool.Get("name").Text()) })
	if f.accounted != nil && relay.Sought(ctx) == "" && answer.Result.Get("nextCursor").Text() == "" {
		f.warnOfUnmatched()
	}
	return answer, err
}

// denyTool tells only the access log that there is more to it than a wrong name.
func denyTool(ctx context.Context, name string) error {
	access.NotesOf(ctx).Deny()
	return mcp.UnknownTool(name)
}

func (f *toolFilter) permits(name string) bool {
	// Servers differ in what they make of such names, so none can be vouched for.
	odd := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }
	if name == "" || strings.ContainsFunc(name, odd) || strings.TrimSpace(name) != name {
		return false
	}
	allowed := len(f.Allow) == 0 || f.matchesAny(f.Allow, func(pattern string) bool { return matchGlob(pattern, name) })
	return !f.denies(name) && allowed
}

func (f *toolFilter) denies(name string) bool {
	return f.matchesAny(f.Deny, func(pattern string) bool { return matchGlob(strings.ToLower(pattern), strings.ToLower(name)) })
}

// matchesAny tries every pattern, so that one that overlaps another is not taken for a mistake.
func (f *toolFilter) matchesAny(patterns []string, matches func(string) bool) (found bool) {
	for _, pattern := range patterns {
		if matches(pattern) {
			if found = true; f.accounted != nil {
				f.accounted.LoadOrStore(pattern, nil)
			}
		}
	}
	return found
}

func (f *toolFilter) warnOfUnmatched() {
	for _, pattern := range slices.Concat(f.Allow, f.Deny) {
		if _, accounted := f.accounted.LoadOrStore(pattern, nil); !accounted && pattern != "" && f.Warn != nil {
			f.Warn(fmt.Sprintf("the glob %q matches no tool", pattern))
		}
	}
}

// calledTool returns the name in a call. It refuses any message that a server
// with another JSON parser might read as a call to another tool.
func calledTool(m *jsonrpc.Message) (name string, isCall bool, err error) {
	isCall = strings.EqualFold(strings.TrimSpace(m.Method), mcp.CallTool)
	if hasAmbiguousEnvelope(m) || isCall && isAmbiguous(m.Params, "name") ||
		strings.ContainsFunc(m.Method, unicode.IsControl) || m.Method == "" && m.Raw.Get("method") != nil {
		err = ambiguousMessage()
	}
	return m.Params.Get("name").Text(), isCall, err
}

func isToolList(request, answer *jsonrpc.Message) bool {
	return answer != nil && answer.Result != nil && request.Method == mcp.ListTools
}

// keepTools leaves the other tools out of a list. Any other answer stays as it is.
func keepTools(ctx context.Context, request, answer *jsonrpc.Message, keep func(tool rawjson.Value) bool) *jsonrpc.Message {
	if !isToolList(request, answer) {
		return answer
	}
	sought := relay.Sought(ctx)
	return answer.WithResult(answer.Result.With("tools", answer.Result.Get("tools").Filtered(func(tool rawjson.Value) bool {
		if keep(tool) {
			return true
		}
		name := tool.Get("name").Text()
		if NoteHidden(ctx, name); sought != "" && name == sought {
			access.NotesOf(ctx).Deny()
		}
		return false
	})))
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
