package suspend

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"mcpq/internal/base/fair"
	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/question"
	"mcpq/internal/wire/rawjson"
)

const (
	maxParked = 1024
	// maxParkedBytes limits the total size of the parked calls' requests.
	maxParkedBytes = 128 << 20
	parkTime       = 5 * time.Minute
)

var errTooMany = errors.New("too many calls are waiting for input; try again later")

// Calls starts calls, and parks them between their client's requests. It is safe for concurrent use.
type Calls struct {
	life    context.Context
	running sync.WaitGroup

	mu     sync.Mutex
	parked map[key]*parkedCall
	// places and bytes track each caller's share of maxParked and maxParkedBytes.
	places, bytes fair.Shares
}

// A key identifies a parked call. A request resumes the call only if every field matches.
type key struct {
	state, method, name string
	owner               caller.Owner
}

func keyOf(x relay.Exchange, state string) key {
	return key{state: state, owner: x.Origin.Owner(), method: x.Request.Method, name: mcp.NameOf(x.Request).Text()}
}

// taskKey returns the key of a task's call. It has no owner, because the ledger has already checked who owns the task.
func taskKey(id string) key { return key{method: mcp.TaskResult, name: id} }

type parkedCall struct {
	*Call
	expiry *time.Timer
	caller string
}

// NewCalls returns an empty table, whose calls end with life.
func NewCalls(life context.Context) *Calls { return &Calls{life: life, parked: map[key]*parkedCall{}} }

// Wait returns when all work has returned, which it does soon after life ends.
func (cs *Calls) Wait() { cs.running.Wait() }

// IsContinuation reports whether a request has a requestState, and so should be passed to Resume.
func IsContinuation(request *jsonrpc.Message) bool {
	return request.Params.Get("requestState").Present()
}

// InputRequired returns the result that asks a client for input.
func InputRequired(inputRequests rawjson.Value) rawjson.Value {
	return rawjson.NewObject().WithText(mcp.ResultType, mcp.ResultInputRequired).With("inputRequests", inputRequests)
}

// Start runs work and returns its outcome. If the work asks a question first, Start parks it and returns an input_required result.
func (cs *Calls) Start(ctx context.Context, x relay.Exchange, work Work) (rawjson.Value, error) {
	return cs.await(ctx, x, cs.start(ctx, x, work))
}

// Resume passes the answers in a request to the parked call, and then waits for the outcome or the next question, like Start.
func (cs *Calls) Resume(ctx context.Context, x relay.Exchange) (rawjson.Value, error) {
	call := cs.take(keyOf(x, x.Request.Params.Get("requestState").Text()))
	if call == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "this requestState is unknown or has expired; make the call again")
	}
	call.attach(x)
	call.Answer(ctx, x.Request.Params.Get("inputResponses"))
	x.MarkSent()
	return cs.await(ctx, x, call)
}

func (cs *Calls) start(ctx context.Context, x relay.Exchange, work Work) *Call {
	call := &Call{Desk: NewDesk(x.Request), size: len(x.Request.Raw), outcome: wait.NewAttempt[rawjson.Value](), related: wait.NewOutlet(x.Related)}
	ctx, call.cancel = relay.Until(WithAsker(context.WithoutCancel(ctx), call.askAndNoteDeadline), cs.life)
	cs.running.Go(func() {
		defer call.changed.Broadcast()
		defer call.cancel(nil)
		call.outcome.Finish(work(ctx, call))
	})
	return call
}

func (cs *Calls) await(ctx context.Context, x relay.Exchange, call *Call) (rawjson.Value, error) {
	switch questions, err := call.Questions(ctx); {
	case err != nil:
		call.cancel(err)
		return nil, err
	case questions == nil:
		return call.outcome.Wait(ctx)
	default:
		state := rand.Text()
		if _, err := cs.park(keyOf(x, state), x, func() *Call { return call }); err != nil {
			go call.abandon()
			return nil, err
		}
		if round, isInProcess := question.RoundOf(ctx); isInProcess {
			go cs.follow(round, keyOf(x, state), call)
		}
		return InputRequired(questions).WithText("requestState", state), nil
	}
}

// follow links a parked call to a client in the same process, so that each learns immediately when the other gives up.
func (cs *Calls) follow(round question.Round, k key, call *Call) {
	select {
	case <-call.outcome.Done():
		round.Withdraw()
		<-round.Over
	case <-round.Over:
	}
	cs.drop(k)
}

// ForTask returns the call that follows a task, and starts it if there is none.
// It stays parked until DropTask, or until the task has not been asked about for a while.
func (cs *Calls) ForTask(ctx context.Context, id string, x relay.Exchange, work Work) (*Call, error) {
	return cs.park(taskKey(id), x, func() *Call { return cs.start(ctx, x, work) })
}

// FindTask returns the call that follows a task, or nil. Unlike ForTask, it never starts one.
func (cs *Calls) FindTask(id string) *Call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.renew(taskKey(id))
}

// DropTask ends the call that follows a task.
func (cs *Calls) DropTask(id string) { cs.drop(taskKey(id)) }

// park returns the call that is parked under a key, or parks a new one from create. It holds the lock across
// both steps, so that two requests cannot both start a task's call.
func (cs *Calls) park(k key, x relay.Exchange, create func() *Call) (*Call, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if call := cs.renew(k); call != nil {
		return call, nil
	}
	name, size := x.Origin.Who().Name, len(x.Request.Raw)
	if !cs.takePlace(name, size) {
		if cs.makeRoom(); !cs.takePlace(name, size) {
			return nil, errTooMany
		}
	}
	call := create()
	cs.parked[k] = &parkedCall{call, time.AfterFunc(call.parkTime(), func() { cs.drop(k) }), name}
	cs.bytes.Add(name, call.size-size) // Charge for the call's first request, which is the one that stays in memory.
	return call, nil
}

func (cs *Calls) takePlace(name string, size int) bool {
	if !cs.places.Take(name, 1, maxParked) {
		return false
	}
	if !cs.bytes.Take(name, size, max(maxParkedBytes, size)) {
		cs.places.Add(name, -1)
		return false
	}
	return true
}

// makeRoom evicts the calls that have stopped waiting for their answer, and are parked only to report that to a late client.
func (cs *Calls) makeRoom() {
	for k, parked := range cs.parked {
		if parked.questionTimeout.Load() > 0 && wait.IsClosed(parked.outcome.Done()) {
			cs.remove(k)
		}
	}
}

func (cs *Calls) renew(k key) *Call {
	parked := cs.parked[k]
	if parked == nil {
		return nil
	}
	parked.expiry.Reset(parked.parkTime())
	return parked.Call
}

// take removes the call that is parked under a key and returns it, or nil.
func (cs *Calls) take(k key) *Call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.remove(k)
}

func (cs *Calls) remove(k key) *Call {
	parked := cs.parked[k]
	if parked == nil {
		return nil
	}
	parked.expiry.Stop()
	delete(cs.parked, k)
	cs.places.Add(parked.caller, -1)
	cs.bytes.Add(parked.caller, -parked.size)
	return parked.Call
}

func (cs *Calls) drop(k key) {
	if call := cs.take(k); call != nil {
		call.abandon()
	}
}
