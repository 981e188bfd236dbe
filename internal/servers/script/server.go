package script

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/servers/local"
	"mcpq/internal/system/asksocket"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/system/textfile"
)

// pollInterval is how often the manifest, its skills and its resources' files are checked for changes.
const pollInterval = 250 * time.Millisecond

// Server is the Upstream that serves a manifest. A background goroutine reloads the manifest when it is edited.
type Server struct {
	*local.Server
	stopWatching context.CancelFunc
	askListener  *asksocket.Listener
}

// Close stops the commands that are still running.
func (s *Server) Close() {
	s.stopWatching()
	s.Server.Close()
	s.askListener.Close()
}

// MissingPrograms returns an error for each program of a manifest that cannot be found.
func MissingPrograms(path string, env []string) (missing []error) {
	m, err := load(path, runner{Options: Options{Env: env}})
	if err != nil {
		return []error{err}
	}
	seen := map[string]bool{}
	for _, spec := range m.runner.programs {
		if _, err := spec.Program(); err != nil && !seen[spec.Argv[0]] {
			seen[spec.Argv[0]], missing = true, append(missing, fmt.Errorf("cannot start %q: %w", spec.Argv[0], errors.Unwrap(err)))
		}
	}
	return missing
}

// Options say how a manifest's commands are run.
type Options struct {
	// Env is added to the environment of every command, and the variables that Withheld names are taken out of it.
	Env, Withheld []string
	// Sandbox, if set, confines every command.
	Sandbox *sandbox.Policy
	// Fill, if set, returns Env with its secrets filled in, when a command is about to run.
	Fill func(ctx context.Context, env []string) ([]string, error)
	// Redact, if set, masks credentials in a command's stderr, and in the output of one that has failed.
	Redact func(string) string
	Warn   func(string)
}

// Open serves a manifest, and reloads it after each edit until Close. If a reload fails, the error goes to Warn and the old version stays in use.
func Open(path string, opts Options) (*Server, error) {
	base := runner{Options: opts, slots: new(slots), askListener: &asksocket.Listener{HasFile: opts.Sandbox != nil}}
	w := &watcher{path: path, warn: opts.Warn, base: base, seen: map[string]textfile.Stamp{}}
	w.changed(path, path)
	var err error
	if w.manifest, err = load(path, w.base); err != nil {
		return nil, err
	}
	w.server = local.NewServer(w.manifest.catalog)
	w.checkResources()
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for wait.For(ctx, pollInterval) == nil {
			w.checkManifest()
			w.checkResources()
		}
	}()
	return &Server{w.server, stop, w.base.askListener}, nil
}
