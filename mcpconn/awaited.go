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
// Some servers keep every id as a string, or as a number, and so answer 1 under "1" or the reverse.
// Such an answer is taken unless a request that was given up had the very id that it has.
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

// expect returns where the answer will arrive. The caller must forget it.
func (a *awaited) expect(key string) (chan outcome, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.err != nil:
		return nil, notRunError{a.err}
	case a.waiting[key] != nil:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "another request has this id")
	case a.retypes && a.waiting[jsonrpc.Retyped(key)] != nil:
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "another request has this id in the other type, and the server does not tell them apart")
	}
	a.waiting[key] = make(chan outcome, 1)
	return a.waiting[key], nil
}

// forget ends the wait. Abandoned says that the answer may yet come.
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

// resolve ends the wait for an id, and reports whether there was one. Without an id, it ends the only one that there is.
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

// refuseMore fails the requests to come, and reports whether it is the first to.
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
