package proxy

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"mcpq/internal/base/setting"
	"mcpq/internal/relay"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/question"

	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ServeStdio offers a server to the one host that writes to in and reads from out. At the end of in, it
// finishes the pending requests and returns. The error is then nil unless the server had become unusable.
func ServeStdio(ctx context.Context, opts Options, in io.Reader, out io.Writer) error {
	bridgeOpts := opts.forBridge()
	bridgeOpts.OneHost = true
	b := bridge.New(bridgeOpts)
	defer b.Close()
	f := &stdioFace{bridge: b, out: bufio.NewWriterSize(out, 32<<10), log: bridgeOpts.Log, names: opts.Conn.NameSetting, trace: opts.TraceHost}
	f.inbox.start, f.inbox.byID = f.start, map[string]*job{}
	f.life, f.abort = context.WithCancelCause(ctx)
	defer f.abort(nil)
	f.host, f.workers = b.NewHost(f.life, caller.Operator(), f.write), newWorkers(f.life)
	// Stop the server processes even if this function is blocked writing to a host that has stopped reading.
	defer context.AfterFunc(f.life, b.Close)()
	var endListening context.CancelCauseFunc
	f.listening, endListening = context.WithCancelCause(f.life)

	_, err := wait.Do(f.life, func() (any, error) {
		return nil, f.read(frame.NewReader(in, cmp.Or(opts.Conn.MaxMessage, frame.DefaultLimit)))
	})
	f.stopAsking()
	f.inbox.awaitCalls()
	endListening(relay.ErrShuttingDown)
	f.inbox.awaitAll()
	f.awaitAnswers()
	if errors.Is(err, io.EOF) {
		err = f.host.Err()
	}
	return cmp.Or(context.Cause(f.life), err)
}

// A stdioFace serves one host on stdio. It has one goroutine that reads, and one for each running job.
type stdioFace struct {
	bridge          *bridge.Bridge
	host            *bridge.Host
	log             *slog.Logger
	names           setting.Namer
	trace           tracer
	workers         workers
	life, listening context.Context
	abort           context.CancelCauseFunc

	inbox inbox
	// questions are the server's requests that the host has yet to answer.
	questions question.Pending
	// answering counts the answers that are on their way to the server.
	answering wait.Count
	// headed is set if the host's last message had a Content-Length header.
	headed atomic.Bool

	// writing guards out.
	writing sync.Mutex
	out     *bufio.Writer
}

func (f *stdioFace) read(in *frame.Reader) error {
	for f.awaitRoom() == nil {
		text, headed, err := in.Message()
		if tooLarge, ok := frame.IsTooLarge(err); ok {
			f.reject(tooLarge.Outline, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", frame.WithHint(err, f.names)))
			continue
		}
		if err = cmp.Or(err, f.life.Err()); err != nil {
			return err
		}
		f.trace.note(false, text)
		f.headed.Store(headed)
		if messages, batch, err := jsonrpc.Split(text); err != nil {
			f.reject(rawjson.OutlineOf(text), jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err))
		} else {
			f.accept(&job{messages: messages, batch: batch, size: len(text) + jobOverhead})
			runtime.Gosched() // Run the job on this thread before the next read blocks it. Waking another thread adds a tenth to a call's time.
		}
	}
	return f.life.Err()
}

// awaitRoom waits until the inbox has room. It does not wait while the server has an open question,
// because the host's answer is later in the input and all other work may depend on it.
func (f *stdioFace) awaitRoom() error {
	return f.inbox.changed.Until(f.life, func() bool { return !f.inbox.isFull() || len(f.questions.All()) > 0 })
}

// reject handles a message that is too large or cannot be parsed. If it was a request, the host gets
// the error. If it was the answer to a question, the server gets the error.
func (f *stdioFace) reject(outline rawjson.Value, err *jsonrpc.Error) {
	m := jsonrpc.FromOutline(outline)
	if m.IsResponse() && m.ID != nil && (m.Result != nil || m.Error != nil) {
		f.answer(jsonrpc.NewResponse(m.ID, nil, err))
		return
	}
	if err.Code == jsonrpc.CodeParse && !m.IsRequest() {
		m.ID = nil
	}
	f.write(f.bridge.Refuse(caller.Caller{}, m, err))
}

// accept queues a job. Answers and cancellations skip the queue, because the jobs that block the inbox may be waiting for them.
func (f *stdioFace) accept(j *job) {
	switch first := j.messages[0]; {
	case !j.batch && first.Valid() && first.IsResponse():
		f.answer(first)
	case j.is(mcp.Cancelled) && first.Valid() && (f.inbox.cancel(first) || f.host.Cancel(first)):
	case f.inbox.isFull():
		f.refuse(j.messages)
	default:
		within := f.life
		if j.isStream() {
			within = f.listening
		}
		j.ctx, j.cancel = context.WithCancelCause(within)
		f.inbox.add(j)
	}
}

func (f *stdioFace) start(j *job) {
	f.workers.run(func() {
		defer f.inbox.finish(j)
		if answer := f.handle(j); answer != nil {
			f.write(answer)
		}
	})
}

func (f *stdioFace) handle(j *job) *jsonrpc.Message {
	x := relay.Exchange{Request: j.messages[0], Related: f.write, Origin: caller.Operator(), Sent: func() { f.inbox.sent(j) }}
	if !j.batch {
		return f.host.Handle(j.ctx, x)
	}
	held := 0
	return f.host.HandleBatch(j.ctx, j.messages, x, func(size int) bool {
		held += size
		return held < maxRunningBytes
	})
}

func (f *stdioFace) refuse(messages []*jsonrpc.Message) {
	for _, m := range messages {
		if m.IsRequest() {
			f.write(f.bridge.Refuse(caller.Caller{}, m, jsonrpc.Errorf(jsonrpc.CodeInternal, "%s of requests are waiting, which is the limit", units.FormatSize(maxWaitingBytes))))
		} else {
			f.log.Warn("dropped a message from the host, because too many are waiting", "method", m.Method)
		}
	}
}

// answer forwards the host's answer on a new goroutine, so that a slow server does not block reading.
func (f *stdioFace) answer(response *jsonrpc.Message) {
	f.questions.Take(response.ID)
	f.answering.Begin()
	go func() {
		defer f.answering.End()
		f.host.Handle(f.life, relay.Exchange{Request: response, Origin: caller.Operator()})
	}()
}

func (f *stdioFace) awaitAnswers() {
	_ = f.answering.AwaitZero(f.life) // The caller reports why life ended.
}

// stopAsking fails all open and future questions once the host's input has ended. Otherwise the calls that asked them would never finish.
func (f *stdioFace) stopAsking() {
	for _, q := range f.questions.Close(relay.ErrHostGone) {
		f.answer(jsonrpc.NewResponse(q.ID, nil, relay.ErrHostGone))
	}
}

// noteQuestion records a question, or fails it at once if the host's input has ended. A question beyond
// the limit on open questions is not recorded, but is still sent to the host, which may answer it.
func (f *stdioFace) noteQuestion(request *jsonrpc.Message) {
	if err := f.questions.Add(question.Question{ID: request.ID, Request: request}); errors.Is(err, relay.ErrHostGone) {
		f.answer(jsonrpc.NewResponse(request.ID, nil, err))
	}
}

// write sends a message to the host, in the same framing as the host's last message.
func (f *stdioFace) write(m *jsonrpc.Message) {
	if m.IsRequest() {
		f.noteQuestion(m)
		f.inbox.changed.Broadcast() // See awaitRoom.
	}
	f.trace.note(true, m.Raw)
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
