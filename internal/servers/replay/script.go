package replay

// This file finds the recorded exchange that matches a request.

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/store/recording"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A key identifies a request for matching. Equivalent requests have equal keys.
type key struct {
	method, name, params, sought string
	isModern                     bool
}

// A script is a recording, indexed by request. It is safe for concurrent use.
type script struct {
	redact func(rawjson.Value) rawjson.Value
	// keys is sorted, so that notRecorded finds similar requests next to each other.
	keys []key

	mu sync.Mutex
	// left holds each key's exchanges that have not been replayed yet. The last one is never removed, so it repeats.
	left map[key][]recording.Exchange
}

func newScript(exchanges []recording.Exchange, redact func(rawjson.Value) rawjson.Value) *script {
	s := &script{redact: redact, left: map[key][]recording.Exchange{}}
	for _, x := range exchanges {
		k := keyOf(message(x.Request), x.Sought)
		if s.left[k] == nil {
			s.keys = append(s.keys, k)
		}
		s.left[k] = append(s.left[k], x)
	}
	slices.SortFunc(s.keys, compareKeys)
	return s
}

func compareKeys(a, b key) int {
	return cmp.Or(strings.Compare(a.method, b.method), strings.Compare(a.name, b.name), strings.Compare(a.params, b.params))
}

// keyOf returns a request's key. A handshake is matched by its method alone, so any client can replay it.
func keyOf(request *jsonrpc.Message, sought string) key {
	if request.Method == mcp.Initialize || request.Method == mcp.Discover {
		return key{method: request.Method}
	}
	params := request.Params.Or(rawjson.NewObject()).Without(mcp.Meta)
	if request.Method == mcp.CallTool || request.Method == mcp.GetPrompt {
		params = params.WithDefault("arguments", rawjson.NewObject())
	}
	return key{request.Method, params.Get("name").Text(), string(params.Canonical()), cmp.Or(sought, mcp.LookupIn(request.Params).Name), mcp.IsModern(request)}
}

// next returns the recorded answer. A lookup of one item falls back to a recorded full list.
func (s *script) next(request *jsonrpc.Message) (recording.Exchange, error) {
	k := keyOf(request.WithParams(s.redact(request.Params.Or(rawjson.NewObject()))), mcp.LookupIn(request.Params).Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.left[k] == nil {
		k.sought = ""
	}
	left := s.left[k]
	if left == nil {
		return recording.Exchange{}, s.notRecorded(k)
	}
	s.left[k] = left[min(1, len(left)-1):]
	return left[0], nil
}

// notRecorded returns the error for a request that is not in the recording. Only a handshake gets "method not found",
// which makes the client try the other era. For a list request, a client would treat that code as an empty list.
func (s *script) notRecorded(wanted key) error {
	if wanted.params == "" {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the recording has no %s, since it was made with a protocol revision that has a different handshake", wanted.method)
	}
	const neighbours = 64
	at, _ := slices.BinarySearchFunc(s.keys, wanted, compareKeys)
	nearest, best := s.keys[0], -1
	for _, k := range s.keys[max(at-neighbours, 0):min(at+neighbours, len(s.keys))] {
		if score := likeness(wanted, k); score > best {
			nearest, best = k, score
		}
	}
	era := ""
	if nearest.isModern != wanted.isModern && nearest.params != "" {
		era = ", recorded in the other protocol era (legacy or modern)"
	}
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s %.300s was not recorded; the nearest is %s %.300s%s", wanted.method, wanted.params, nearest.method, nearest.params, era)
}

// likeness scores how similar two keys are. The method counts most, then the item's name, then the common prefix and suffix of the params.
func likeness(a, b key) (score int) {
	const sameMethod, sameName = 1 << 30, 1 << 29
	if a.method != b.method {
		return 0
	}
	if score = sameMethod; a.name == b.name {
		score += sameName
	}
	shorter, front, back := min(len(a.params), len(b.params)), 0, 0
	for front < shorter && a.params[front] == b.params[front] {
		front++
	}
	for front+back < shorter && a.params[len(a.params)-1-back] == b.params[len(b.params)-1-back] {
		back++
	}
	return score + min(front+back, sameName-1)
}
