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
	"time"

	"mcpq/internal/frame"
	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
	"mcpq/internal/rawjson"
	"mcpq/internal/wait"
	"mcpq/mcpconn"
)

// maxPiped is how many of a host's messages are dealt with at once. Reading
// pauses there, so a long pipe loses nothing.
const maxPiped = 1024

// ServeStdio offers a server to the one host that writes to in and reads from
// out. When in ends, it finishes what was asked and returns; the error then
// says whether the server could still be used.
func ServeStdio(ctx context.Context, opts Options, in io.Reader, out io.Writer) error {
	r := newRelay(opts, true)
	defer r.close()
	f := &stdioFace{out: bufio.NewWriterSize(out, 32<<10), slots: make(chan struct{}, maxPiped), questions: map[string]rawjson.Value{}}
	f.host = r.newHost("", f.write)
	f.life, f.abort = context.WithCancelCause(ctx)
	defer f.abort(nil)
	defer context.AfterFunc(f.life, func() { f.host.end(context.Cause(f.life)) })()
	var endListening context.CancelCauseFunc
	f.listening, endListening = context.WithCancelCause(f.life)

	_, err := wait.Do(f.life, func() (any, error) {
		return nil, f.read(frame.NewReader(in, cmp.Or(opts.Conn.MaxMessage, frame.DefaultLimit)))
	})
	f.stopAsking()
	f.pending.Wait()
	endListening(errShuttingDown)
	f.listens.Wait()
	if _, fault := f.host.state(); errors.Is(err, io.EOF) {
		err = fault
	}
	if cause := context.Cause(f.life); cause != nil {
		return cause
	}
	return err
}

type stdioFace struct {
	host            *host
	life, listening context.Context
	abort           context.CancelCauseFunc

	slots            chan struct{}
	pending, listens sync.WaitGroup
	lastTurn         chan struct{}
	headed           atomic.Bool

	writing sync.Mutex
	out     *bufio.Writer

	mu        sync.Mutex
	questions map[string]rawjson.Value // ids of server requests that the host has yet to answer
	ended     bool
}

func (f *stdioFace) read(in *frame.Reader) error {
	for {
		text, headed, err := in.Message()
		if tooLarge, ok := frame.IsTooLarge(err); ok {
			f.reject(tooLarge.Outline, jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", err))
			continue
		}
		if err != nil {
			return err
		}
		f.headed.Store(headed)
		if messages, batch, err := jsonrpc.Split(text); err != nil {
			f.reject(rawjson.OutlineOf(text), jsonrpc.Errorf(jsonrpc.CodeParse, "%v", err))
		} else {
			f.accept(messages, batch)
		}
	}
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

// accept handles each message by itself, but sends them on in the order in
// which they came. So everything waits for initialize.
func (f *stdioFace) accept(messages []*jsonrpc.Message, batch bool) {
	first := messages[0]
	if !batch && first.IsResponse() && first.Valid() {
		f.answer(first) // out of turn: whatever holds up the queue may be waiting for it
		return
	}
	if !f.awaitSlot() {
		f.refuse(messages)
		return
	}
	ctx, group := f.life, &f.pending
	if first.Method == mcp.Listen {
		ctx, group = f.listening, &f.listens
	}
	previous, turn := f.lastTurn, make(chan struct{})
	f.lastTurn = turn
	f.unlessEnded(group, func() {
		defer func() { <-f.slots }()
		pass := sync.OnceFunc(func() { close(turn) })
		defer pass()
		if previous != nil {
			<-previous
		}
		if answer := f.host.handleAll(ctx, messages, batch, mcpconn.Exchange{Related: f.write, Sent: pass}); answer != nil {
			f.write(answer)
		}
	})
}

// awaitSlot gives up if the server has asked something: the host's answer, on
// which the slots may depend, is further down the input.
func (f *stdioFace) awaitSlot() bool {
	for len(f.slots) == cap(f.slots) && !f.hasQuestions() {
		select {
		case f.slots <- struct{}{}:
			return true
		case <-time.After(100 * time.Millisecond):
		}
	}
	select {
	case f.slots <- struct{}{}:
		return true
	default:
		return false
	}
}

func (f *stdioFace) hasQuestions() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.questions) > 0
}

func (f *stdioFace) refuse(messages []*jsonrpc.Message) {
	for _, m := range messages {
		if m.IsRequest() {
			f.write(failure(m, jsonrpc.Errorf(jsonrpc.CodeInternal, "%d requests are in flight, which is the limit", maxPiped)))
		} else if m.Method == mcp.Cancelled {
			f.host.cancel(m)
		}
	}
}

func (f *stdioFace) unlessEnded(group *sync.WaitGroup, work func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ended {
		group.Add(1)
		f.host.relay.workers.run(func() {
			defer group.Done()
			work()
		})
	}
}

func (f *stdioFace) answer(response *jsonrpc.Message) {
	f.mu.Lock()
	delete(f.questions, jsonrpc.Key(response.ID))
	f.mu.Unlock()
	f.unlessEnded(&f.pending, func() { f.host.pass(f.life, response) })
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
	} else if len(f.questions) < maxPiped {
		f.questions[jsonrpc.Key(id)] = slices.Clone(id)
	}
}

// write answers in the framing in which the host last spoke.
func (f *stdioFace) write(m *jsonrpc.Message) {
	if m.IsRequest() {
		f.noteQuestion(m.ID)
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
