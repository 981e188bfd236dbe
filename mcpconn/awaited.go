package mcpconn

import (
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

type outcome struct {
	answer *jsonrpc.Message
	err    error
}

// awaited matches answers to the requests that wait for them. It is safe for concurrent use.
//
// Some servers convert every id to a string, or to a number, and so answer request 1 with id "1" or
// the reverse. Such an answer is accepted, unless its id exactly matches that of an abandoned request.
type awaited struct {
	mu        sync.Mutex
	waiting   map[string]chan outcome
	abandoned map[string]bool
	// retypes is set once the server has been seen to change an id's type.
	retypes bool
	err     error
}

func newAwaited() awaited {
	return awaited{waiting: map[string]chan outcome{}, abandoned: map[string]bool{}}
}

// expect registers a request, and returns the channel on which its answer will arrive. The caller must call forget afterwards.
func (a *awaited) expect(key string) (chan outcome, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.err != nil:
		return nil, notRunError{a.err}
	case a.waiting[key] != nil:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "another request has this id")
	case a.retypes && a.waiting[jsonrpc.Retyped(key)] != nil:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "another request has this id as a string or as a number, and the server does not distinguish the two; use another id")
	}
	a.waiting[key] = make(chan outcome, 1)
	return a.waiting[key], nil
}

// forget unregisters a request. If abandoned is set, its answer may still arrive, and must not be matched to another request.
func (a *awaited) forget(key string, answered chan outcome, abandoned bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting[key] != answered {
		return
	}
	delete(a.waiting, key)
	if len(a.abandoned) >= maxCancelled {
		clear(a.abandoned)
	}
	if abandoned {
		a.abandoned[key] = true
	}
}

// resolve delivers result to the request with this id, and reports whether one was waiting. If the id
// is absent and exactly one request is waiting, that request gets the result.
func (a *awaited) resolve(id rawjson.Value, result outcome) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	key := a.keyFor(id)
	answered, ok := a.waiting[key]
	if ok {
		delete(a.waiting, key)
		answered <- result
	}
	return ok
}

func (a *awaited) keyFor(id rawjson.Value) string {
	key := jsonrpc.Key(id)
	switch {
	case !id.Present() && len(a.waiting) == 1:
		for only := range a.waiting {
			key = only
		}
	case !id.Present(), a.waiting[key] != nil:
	case a.abandoned[key]:
		delete(a.abandoned, key)
	case a.waiting[jsonrpc.Retyped(key)] != nil:
		key, a.retypes = jsonrpc.Retyped(key), true
	}
	return key
}

// refuseMore makes all future requests fail with err. It returns false if it has been called before.
func (a *awaited) refuseMore(err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil {
		return false
	}
	a.err = err
	return true
}

func (a *awaited) failAll(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, answered := range a.waiting {
		delete(a.waiting, key)
		answered <- outcome{err: err}
	}
}
