package proxy

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// maxOpenQuestions bounds the server's requests that are answered for a host whose input ends.
const maxOpenQuestions = 1024

// ServeStdio offers a server to the one host that writes to in and reads from
// out. When in ends, it finishes what was asked and returns; the error then
// says whether the server could still be used.
func ServeStdio(ctx context.Context, opts Options, in io.Reader, out io.Writer) error {
	r := newRelay(opts, true)
	defer r.close()
	f := &stdioFace{out: bufio.NewWriterSize(out, 32<<10), questions: map[string]rawjson.Value{}}
	f.backlog.start, f.backlog.byID = f.start, map[string]*job{}
	f.host = r.newHost("", f.write)
	f.life, f.abort = context.WithCancelCause(ctx)
	defer f.abort(nil)
	// The children are stopped even if a write to a host that has stopped reading keeps us here.
	defer context.AfterFunc(f.life, func() {
		f.host.end(context.Cause(f.life))
		r.close()
	})()
	var endListening context.CancelCauseFunc
	f.listening, endListening = context.WithCancelCause(f.life)

	_, err := wait.Do(f.life, func() (any, error) {
		return nil, f.read(frame.NewReader(in, cmp.Or(opts.Conn.MaxMessage, frame.DefaultLimit)))
	})
	f.stopAsking()
	f.backlog.awaitCalls()
	endListening(errShuttingDown)
	f.backlog.awaitAll()
	f.answers.Wait()
	if _, fault := f.host.state(); errors.Is(err, io.EOF) {
		err = fault
	}
	return cmp.Or(context.Cause(f.life), err)
}

// A stdioFace has one goroutine that reads, and one for each job that is running.
type stdioFace struct {
	host            *host
	life, listening context.Context
	abort           context.CancelCauseFunc

	backlog backlog
	// answers are the host's answers on their way to the server.
	answers sync.WaitGroup
	headed  atomic.Bool

	writing sync.Mutex
	out     *bufio.Writer

	mu        sync.Mutex
	questions map[string]rawjson.Value // ids of server requests that the host has yet to answer
	ended     bool
}

func (f *stdioFace) read(in *frame.Reader) error {
	for f.awaitRoom() == nil {
		text, headed, err := in.Message()
		if tooLarge, ok := frame.IsTooLarge(err); ok {
			f.reject(tooLarge.Outline, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", frame.WithHint(err, f.host.relay.Conn.NameSetting)))
			continue
		}
		if err = cmp.Or(err, f.life.Err()); err != nil {
			return err
		}
		f.headed.Store(headed)
		if messages, batch, err := jsonrpc.Split(text); err != nil {
			f.reject(rawjson.OutlineOf(text), jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err))
		} else {
			f.accept(&job{messages: messages, batch: batch, size: len(text) + jobOverhead})
		}
	}
	return f.life.Err()
}

// awaitRoom does not wait if the server has asked something: the host's answer,
// on which all else may depend, is further down the input.
func (f *stdioFace) awaitRoom() error {
	return f.backlog.changed.Until(f.life, func() bool { return !f.backlog.isFull() || f.hasQuestions() })
}

// reject fails the one request that an unreadable message made, or answered.
func (f *stdioFace) reject(outline rawjson.Value, err *jsonrpc.Error) {
	m := jsonrpc.FromOutline(outline)
	if m.IsResponse() && m.ID != nil && (m.Result != nil || m.Error != nil) {
		f.answer(jsonrpc.NewResponse(m.ID, nil, err))
		return
	}
	if err.Code == jsonrpc.CodeParse && !m.IsRequest() {
		m.ID = nil
	}
	f.write(jsonrpc.NewResponse(m.ID, nil, err))
}

// accept deals with answers and cancellations out of turn, since whatever holds up the backlog may be waiting for them.
func (f *stdioFace) accept(j *job) {
	switch first := j.messages[0]; {
	case !j.batch && first.Valid() && first.IsResponse():
		f.answer(first)
	case j.is(mcp.Cancelled) && first.Valid() && (f.backlog.cancel(first) || f.host.cancel(first)):
	case f.backlog.isFull():
		f.refuse(j.messages)
	default:
		within := f.life
		if j.is(mcp.Listen) {
			within = f.listening
		}
		j.ctx, j.cancel = context.WithCancelCause(within)
		f.backlog.add(j)
	}
}

func (f *stdioFace) start(j *job) {
	f.host.relay.workers.run(func() {
		defer f.backlog.finish(j)
		x := mcpconn.Exchange{Related: f.write, Sent: func() { f.backlog.sent(j) }}
		if answer := f.host.handleAll(j.ctx, j.messages, j.batch, x); answer != nil {
			f.write(answer)
		}
	})
}

func (f *stdioFace) hasQuestions() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.questions) > 0
}

func (f *stdioFace) refuse(messages []*jsonrpc.Message) {
	for _, m := range messages {
		if m.IsRequest() {
			f.write(failure(m, jsonrpc.Errorf(jsonrpc.CodeInternal, "%s of requests are waiting, which is the limit", units.FormatSize(maxWaitingBytes))))
		} else {
			f.host.relay.Log.Warn("dropped a message from the host, because too many are waiting", "method", m.Method)
		}
	}
}

func (f *stdioFace) answer(response *jsonrpc.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.questions, jsonrpc.Key(response.ID))
	if !f.ended {
		f.answers.Go(func() { f.host.pass(f.life, response) })
	}
}

// stopAsking answers for a host whose input has ended, or its calls would never finish.
func (f *stdioFace) stopAsking() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
	for _, id := range f.questions {
		go f.answerForHost(id)
	}
}

func (f *stdioFace) answerForHost(id rawjson.Value) {
	f.host.pass(f.life, jsonrpc.NewResponse(id, nil, errHostGone))
}

func (f *stdioFace) noteQuestion(id rawjson.Value) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		go f.answerForHost(id)
	} else if len(f.questions) < maxOpenQuestions {
		f.questions[jsonrpc.Key(id)] = slices.Clone(id)
	}
}

// write answers in the framing in which the host last spoke.
func (f *stdioFace) write(m *jsonrpc.Message) {
	if m.IsRequest() {
		f.noteQuestion(m.ID)
		f.backlog.changed.Broadcast() // See awaitRoom.
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	// Flush reports any failure.
	if f.headed.Load() {
		_, _ = fmt.Fprintf(f.out, "Content-Length: %d\r\n\r\n", len(m.Raw))
		_, _ = f.out.Write(m.Raw)
	} else {
		_, _ = f.out.Write(m.Raw.OneLine())
		_ = f.out.WriteByte('\n')
	}
	if err := f.out.Flush(); err != nil {
		f.abort(&WriteError{err})
	}
}

// WriteError is a failure to write to the host on stdio.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return e.Err.Error() }
func (e *WriteError) Unwrap() error { return e.Err }
