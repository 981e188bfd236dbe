package ask

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"mcpq/internal/arguments/args"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Options are the answers and settings that the user gave on the command line.
type Options struct {
	// Fields are the values of --answer, which fill in forms.
	Fields []args.Arg
	// Roots is the result of roots/list, or nil.
	Roots                    rawjson.Value
	Accept, Decline, NoInput bool
	// SampleWith is a shell command that answers sampling requests in place of a model.
	SampleWith string
	// Interactive allows asking at the terminal for what is missing.
	Interactive bool
	NameSetting func(field string) string
}

// Answers holds the user's answers for one server. It is safe for concurrent use.
type Answers struct {
	Options
	terminal *Terminal
	// rootsGiven is when roots were last sent to a legacy server, in Unix nanoseconds.
	rootsGiven atomic.Int64
}

// NewAnswers returns the answers for one server.
func (t *Terminal) NewAnswers(opts Options) *Answers { return &Answers{Options: opts, terminal: t} }

// HasRoots reports whether any folder is offered.
func (a *Answers) HasRoots() bool { return a.Roots != nil }

// An Answerer answers a server's questions during one request, and records the first failure to answer. It is safe for concurrent use.
type Answerer struct {
	// LeavesOpen is set if a later command can still answer, as for a detached task. A modern server's question that has no answer is then not cancelled.
	LeavesOpen bool
	answers    *Answers

	mu      sync.Mutex
	failure error
}

// NewAnswerer returns an Answerer with no recorded failure.
func (a *Answers) NewAnswerer() *Answerer { return &Answerer{answers: a} }

// Capabilities returns the client capabilities to advertise, which tell a server what kinds of question it may ask.
func (a *Answers) Capabilities() rawjson.Value {
	capabilities := rawjson.NewObject()
	if !a.NoInput {
		capabilities = capabilities.With("elicitation", rawjson.Value(`{"form":{},"url":{}}`))
	}
	if a.Roots != nil {
		capabilities = capabilities.With("roots", rawjson.NewObject())
	}
	if a.SampleWith != "" {
		capabilities = capabilities.With("sampling", rawjson.NewObject())
	}
	return capabilities
}

// LetRootsSettle pauses briefly if the server has just been sent roots.
// The protocol has no signal that a server has applied them, and the reference filesystem server needs a moment to do so.
func (a *Answers) LetRootsSettle(ctx context.Context) {
	if left := 100*time.Millisecond - time.Since(time.Unix(0, a.rootsGiven.Load())); left > 0 {
		_ = wait.For(ctx, left) // If ctx has ended, the next request reports it.
	}
}

// fail records a failure, and reports whether there was one before.
func (r *Answerer) fail(err error) (again bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	again, r.failure = r.failure != nil, cmp.Or(r.failure, err)
	return again
}

// TakeFailure returns the error for the first question that could not be answered, and clears it.
func (r *Answerer) TakeFailure() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err, r.failure = r.failure, nil
	return err
}

// Answer responds to one question from the server. It is the callback for mcpconn.Handler.
func (r *Answerer) Answer(ctx context.Context, question *jsonrpc.Message) (result rawjson.Value, err error) {
	switch a := r.answers; {
	case question.Method == mcp.ListRoots && a.Roots != nil:
		if question.ID != nil {
			a.rootsGiven.Store(time.Now().UnixNano())
		}
		return a.Roots, nil
	case question.Method == mcp.Sample && a.SampleWith != "":
		result, err = a.sample(ctx, question.Params)
	case question.Method == mcp.Elicit && !a.NoInput:
		result, err = a.elicit(ctx, question.Params)
	case question.Method == mcp.Sample:
		err = fault.Input.Errorf("the server needs a model; give one with --sample-with COMMAND")
	case question.Method == mcp.ListRoots && question.ID == nil:
		// A legacy server's request has an ID. It gets "method not found" below, and can continue without roots.
		err = fault.Input.Errorf("the server needs roots; give one with --root DIR")
	default:
		return nil, jsonrpc.MethodNotFound(question.Method)
	}
	if fault.KindOf(err) != fault.Input {
		return result, err
	}
	// Answer a form with "cancel", so that the server can release the call.
	// A modern server, whose questions have no ID, gets that answer only once.
	if again := r.fail(err); question.Method == mcp.Elicit && (!again && !r.LeavesOpen || question.ID != nil) {
		return elicitResult("cancel"), nil
	}
	return nil, jsonrpc.Errorf(jsonrpc.CodeInternal, "the client has no answer to %s", question.Method)
}
