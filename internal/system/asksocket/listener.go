package asksocket

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/wire/rawjson"
)

// strangerTime is how long a new connection has to identify its command.
const strangerTime = time.Minute

// A Handler answers a question. Its context is cancelled if the asking process exits.
type Handler func(ctx context.Context, question rawjson.Value) (rawjson.Value, error)

// A Listener receives the questions of many commands at one address. It listens from the first Open until Close. It is safe for
// concurrent use, and its zero value is ready to use.
type Listener struct {
	// HasFile makes the address a socket in the file system, which is the only kind that a sandbox can allow.
	HasFile bool

	mu       sync.Mutex
	listener net.Listener
	isClosed bool
	// runs holds the running commands, keyed by the digests of their secrets.
	runs map[string]run
}

type run struct {
	life   context.Context
	secret string
	handle Handler
}

// Open registers handle to answer one command's questions until ctx ends. It returns the K=V pair to add to the command's environment.
func (s *Listener) Open(ctx context.Context, handle Handler) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.listen(); err != nil { // Most commands never ask, so the error is reported only to one that does.
		return fmt.Sprintf("%s=mcpq could not listen for questions: %v", variable, err)
	}
	secret := rand.Text()
	s.runs[digest(secret)] = run{ctx, secret, handle}
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.runs, digest(secret))
	})
	return fmt.Sprintf("%s=%s %s %s", variable, s.listener.Addr().Network(), s.listener.Addr(), secret)
}

// listen prefers an address that leaves no file behind if the process is killed.
func (s *Listener) listen() (err error) {
	switch {
	case s.isClosed:
		return net.ErrClosed
	case s.listener != nil:
		return nil
	case s.HasFile: // $TMPDIR may be too long for a socket's path, or have a space in it.
		s.listener, err = net.Listen("unix", "/tmp/mcpq-ask-"+rand.Text())
	case runtime.GOOS == "linux":
		s.listener, err = net.Listen("unix", "@mcpq-"+rand.Text())
	default:
		s.listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err == nil {
		s.runs = map[string]run{}
		go s.accept(s.listener)
	}
	return err
}

// Files returns the path of the socket, if that has one.
func (s *Listener) Files() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.HasFile || s.listener == nil {
		return nil
	}
	return []string{s.listener.Addr().String()}
}

// Close stops listening.
func (s *Listener) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed = true; s.listener != nil {
		s.listener.Close()
	}
}

func (s *Listener) accept(listener net.Listener) {
	for {
		switch conn, err := listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // The process is temporarily out of file descriptors.
			time.Sleep(wait.Backoff(0))
		default:
			go s.serve(conn)
		}
	}
}

// serve answers one connection's question. It reports no errors, because an asking process that gets no reply reports that itself.
func (s *Listener) serve(conn net.Conn) {
	defer conn.Close()
	l, isKnown := s.identify(conn)
	if !isKnown {
		return
	}
	ctx, hangUp := context.WithCancel(l.life)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // Closing unblocks a pending read.
	text, err := say(conn, newLines(conn), []byte(l.secret))
	if err != nil {
		return
	}
	go func() {
		defer hangUp()
		_, _ = io.Copy(io.Discard, conn) // This returns when the asking process disconnects.
	}()
	var r reply
	if r.Answer, err = rawjson.Parse(text); err == nil {
		r.Answer, err = l.handle(ctx, r.Answer)
	}
	if err != nil {
		r = reply{Error: err.Error()}
	}
	_, _ = fmt.Fprintf(conn, "%s\n", rawjson.Of(r).OneLine()) // An asker that has gone needs no answer.
}

func (s *Listener) identify(conn net.Conn) (run, bool) {
	defer time.AfterFunc(strangerTime, func() { _ = conn.Close() }).Stop() // Closing unblocks the read.
	var name [2*sha256.Size + len("\n")]byte
	if _, err := io.ReadFull(conn, name[:]); err != nil {
		return run{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l, isKnown := s.runs[string(name[:len(name)-1])]
	return l, isKnown
}
