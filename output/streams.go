// Package output writes a command's results as text, JSON, tables and files, and runs jq filters and assertions on them. It
// also writes notes, progress and errors to stderr, with credentials redacted. It sends no requests and parses no flags:
// package commands fills in a Printer from the flags.
package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/mattn/go-isatty"
	"golang.org/x/term"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// Streams are a command's standard streams. Its methods are safe for concurrent use.
type Streams struct {
	In, Out, Err *os.File
	// Program, if set, begins each message in place of "mcpq".
	Program string
	// Quiet drops warnings, notes and progress.
	Quiet bool
	// Secrets are redacted from everything that is written to Err.
	Secrets secret.Set

	mu          sync.Mutex
	statusShown bool
	asking      bool
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream *os.File) bool {
	return isatty.IsTerminal(stream.Fd()) || isatty.IsCygwinTerminal(stream.Fd())
}

// Interactive reports whether the user can be prompted, which needs both In and Err to be terminals.
func (s *Streams) Interactive() bool { return IsTerminal(s.In) && IsTerminal(s.Err) }

func hasColor(stream *os.File) bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && IsTerminal(stream)
}

func widthOf(stream *os.File) int {
	if width, _, err := term.GetSize(int(stream.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// Write writes to Err, with credentials masked and, on a terminal, control
// characters escaped. Each call is a whole message.
func (s *Streams) Write(p []byte) (int, error) {
	return len(p), s.write(s.Secrets.Redact(string(p)))
}

func (s *Streams) write(text string) error {
	if IsTerminal(s.Err) {
		text = Escape(text)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.eraseStatus()
	_, err := io.WriteString(s.Err, text)
	return err
}

// Say writes a line to Err, even when Quiet.
func (s *Streams) Say(line string) {
	_, _ = io.WriteString(s, strings.TrimSuffix(line, "\n")+"\n") // There is nowhere to report a failure.
}

// Notef writes a line to Err, prefixed with the program's name, unless Quiet is set.
func (s *Streams) Notef(format string, args ...any) {
	if !s.Quiet {
		s.Say(s.prefix() + fmt.Sprintf(format, args...))
	}
}

// Warn writes a warning to Err.
func (s *Streams) Warn(line string) { s.Notef("warning: %s", line) }

// Fail reports the error that ends a command.
func (s *Streams) Fail(err error, asJSON bool) {
	if asJSON {
		_ = s.write(string(rawjson.NewObject().With("error", s.ErrorJSON(err)).OneLine()) + "\n") // There is nowhere to report a failure.
	} else if _, silent := errors.AsType[Silent](err); !silent {
		s.Say(s.errorText(err))
	}
}

func (s *Streams) errorText(err error) string {
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok && rpc.Data.Present() && fault.KindOf(err) == fault.RPC {
		return fmt.Sprintf("%s%v\n  data: %s", s.prefix(), err, s.Secrets.RedactJSON(rpc.Data).OneLine())
	}
	return s.prefix() + err.Error()
}

func (s *Streams) prefix() string { return cmp.Or(s.Program, "mcpq") + ": " }

// Silent wraps an error that the output already shows. Fail prints it only when errors are reported as JSON.
type Silent struct{ Err error }

func (e Silent) Error() string { return e.Err.Error() }
func (e Silent) Unwrap() error { return e.Err }

// ErrorJSON describes an error as a JSON object. Its code and data come from the server's JSON-RPC error, and are null if there is none.
func (s *Streams) ErrorJSON(err error) rawjson.Value {
	description := struct {
		Kind    fault.Kind    `json:"kind"`
		Message string        `json:"message"`
		Code    *int          `json:"code"`
		Data    rawjson.Value `json:"data"`
		Resume  string        `json:"resume,omitzero"`
	}{Kind: fault.KindOf(err), Message: err.Error()}
	if rpc, ok := errors.AsType[*jsonrpc.Error](err); ok {
		description.Code, description.Data = &rpc.Code, s.Secrets.RedactJSON(rpc.Data)
		if description.Kind == fault.RPC {
			description.Message = rpc.Message
		}
	}
	if resumable, ok := errors.AsType[Resumable](err); ok {
		description.Resume = s.Secrets.Redact(resumable.Words)
	}
	description.Message = s.Secrets.Redact(description.Message)
	return rawjson.Of(description)
}

// WriteError classifies a failure to write the payload.
func WriteError(err error) error {
	switch _, classified := errors.AsType[fault.Classified](err); {
	case err == nil || classified:
		return err
	case errors.Is(err, syscall.EPIPE):
		return fault.BrokenPipe.Wrap(err)
	default:
		return fault.Output.Errorf("cannot write the output: %w", err)
	}
}
