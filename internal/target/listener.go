package target

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
	"mcpq/internal/wire/weburl"
)

// This file starts a server that runs as a local command but is reached over HTTP.

// A listener manages the process of a local HTTP server.
type listener struct {
	opener *Opener
	leaf   Leaf

	turn    wait.Lock
	process *child.Process
	exited  *wait.Attempt[any]
}

// start starts the server, and returns once it accepts connections. It does nothing if the server is already running.
func (l *listener) start(ctx context.Context, address *url.URL) error {
	if err := l.turn.Acquire(ctx); err != nil {
		return err
	}
	defer l.turn.Release()
	if l.process != nil && !wait.IsClosed(l.exited.Done()) {
		return nil
	}
	if !weburl.IsLoopback(address.Hostname()) {
		return fault.Usage.Errorf(`%s has "start", so its URL must point to this machine, such as localhost`, &l.leaf)
	}
	if isListening(ctx, address) { // An unknown program must not receive this server's calls and credentials.
		return fault.Connection.Errorf("cannot start %s: something is listening at %s already; "+
			`if "mcpq session list" shows it, kept with other settings, stop it; to share one server among commands, give them all --keep`, &l.leaf, address.Host)
	}
	c, err := l.opener.keysOf(&l.leaf).fillCommand(ctx, l.opener.commandOf(&l.leaf))
	if err != nil {
		return err
	}
	stderr := new(child.Stderr)
	if l.opener.Verbose {
		stderr.OnLine = l.opener.Streams.Say
	}
	l.stop()
	process, err := child.Start(child.Spec{Argv: c.Argv, Env: c.Env, Withheld: c.Withheld, Dir: c.Dir, Sandbox: c.Sandbox, Stderr: stderr})
	if err != nil {
		return err
	}
	l.process, l.exited = process, wait.Start(func() (any, error) { return nil, process.Wait() })
	for err == nil && !isListening(ctx, address) {
		if err = wait.For(ctx, 10*time.Millisecond); wait.IsClosed(l.exited.Done()) {
			l.stop()
			public := fmt.Sprintf("server %s exited before it listened at %s", &l.leaf, address.Host)
			return fault.ForOperator(fault.Connection.Errorf("%s; its stderr ended with:\n%s", public, stderr.Tail()), public)
		}
	}
	if err != nil {
		l.stop()
	}
	return err
}

func isListening(ctx context.Context, address *url.URL) bool {
	port := address.Port()
	if port == "" {
		port = address.Scheme
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(address.Hostname(), port))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// stop stops the process. The caller must hold l.turn.
func (l *listener) stop() {
	if l.process != nil {
		l.process.Stop(0)
		l.process = nil
	}
}

func (l *listener) close() {
	_ = l.turn.Acquire(context.Background()) // This cannot fail, since the context is never cancelled.
	defer l.turn.Release()
	l.stop()
}
