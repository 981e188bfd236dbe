package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mcpq/internal/base/setting"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Options configure a connection. The zero value is usable.
type Options struct {
	Protocol Protocol
	// ClientInfo and Capabilities describe the client to the server.
	ClientInfo, Capabilities rawjson.Value
	// LogLevel, if set, asks the server for its log messages.
	LogLevel string

	ConnectTimeout time.Duration
	// WaitingForUser, if set, reports whether the program is waiting for a person, as during a login. That time does not count towards timeouts.
	WaitingForUser func() bool
	MaxMessage     int

	// RetryFor is how long to keep retrying a server that is down.
	RetryFor time.Duration
	// Heal rebuilds a lost connection and its subscriptions at once, not at the next request.
	Heal    bool
	Restart Restart
	// OnLost, if set, is called when the server has lost its state or, with forGood, is permanently gone.
	// Close waits for it to return, so it must not call Close.
	OnLost func(err error, forGood bool)
	// OnNoStream, if set, is called when a legacy HTTP server offers no GET stream for notifications.
	OnNoStream func()

	// Intercept, if set, returns a middleware for every message that is sent to the server after the
	// handshake. It is called once. The life context ends when the connection does.
	Intercept func(life context.Context, conn *Conn, server ExchangeFunc) ExchangeFunc
	// OnGreeting, if set, is called after each successful handshake.
	OnGreeting func(ServerDetails)
	// OnStray, if set, is called with any output of the server that is not a JSON-RPC message.
	OnStray func(text []byte)
	// OnLinger, if set, is called if a Command is still running ExitTimeout after its input was closed.
	OnLinger    func()
	ExitTimeout time.Duration
	// Handler deals with what the server sends outside any exchange.
	Handler Handler

	// NameSetting, if set, returns what the program calls a field of these options or
	// of its Target, such as a flag. Errors use that name in their advice.
	NameSetting func(field string) string

	// Trace, Verbose and Warn are optional, and are called concurrently.
	Trace   func(sent bool, message rawjson.Value)
	Verbose func(line string)
	Warn    func(line string)

	// Bridge is only for a program that passes other clients' messages on.
	Bridge BridgeOptions
}

func (o *Options) named(advice string) string { return setting.Namer(o.NameSetting).In(advice) }

// withHint adds advice on which setting to change to an error that was created without access to the Options.
func (o *Options) withHint(err error) error {
	_, tooLarge := frame.IsTooLarge(err)
	switch mismatch, isVersion := errors.AsType[*versionError](err); {
	case tooLarge:
		return frame.WithHint(err, o.NameSetting)
	case errors.Is(err, errOldTransport):
		return fmt.Errorf(o.named("%w; try {Transport} sse"), err)
	case isVersion && mismatch.isAvoidable():
		return fmt.Errorf(o.named("%w; try without {Protocol}"), err)
	default:
		return err
	}
}

func (o *Options) trace(sent bool, m *jsonrpc.Message) {
	if o.Trace != nil {
		o.Trace(sent, m.Raw)
	}
}

func (o *Options) verbosef(format string, args ...any) {
	if o.Verbose != nil {
		o.Verbose(fmt.Sprintf(format, args...))
	}
}

func (o *Options) warnf(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(fmt.Sprintf(format, args...))
	}
}

// Protocol is one of the constants below, or the date of a revision.
type Protocol string

// The choices of protocol that are not dates.
const (
	ProtocolAuto   Protocol = "auto"
	ProtocolLegacy Protocol = "legacy"
	ProtocolModern Protocol = "modern"
)

// Protocols returns every valid Protocol.
func Protocols() []string {
	return append([]string{string(ProtocolAuto), string(ProtocolLegacy), string(ProtocolModern)}, mcp.Versions()...)
}

// IsLegacy reports whether p rules out the modern era.
func (p Protocol) IsLegacy() bool { return p == ProtocolLegacy || mcp.IsLegacy(string(p)) }

func (p Protocol) isModern() bool { return p == ProtocolModern || p == mcp.ModernVersion }

// Restart says when a Command that has exited is started again.
type Restart string

// The restart policies. The zero value is RestartNever.
const (
	RestartNever   Restart = "never"
	RestartOnCrash Restart = "on-crash"
	RestartAlways  Restart = "always"
)
