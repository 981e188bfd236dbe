package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mcpq/internal/base/backlog"
	"mcpq/internal/base/setting"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Options configure a connection. The zero value is usable.
type Options struct {
	Protocol Protocol
	// ClientInfo and Capabilities are what the server is told of its client.
	ClientInfo, Capabilities rawjson.Value
	// Initialize, if set, is a host's own handshake. It is tried first, and
	// then the host, not the connection, sends notifications/initialized.
	Initialize *jsonrpc.Message
	// Takeover, if set, is read while Connect waits for the answer to
	// server/discover, for a host that has given up on that answer.
	Takeover <-chan Takeover
	// PreferLegacy tries initialize first, as Initialize does.
	PreferLegacy bool
	// LogLevel, if set, asks the server for its log messages.
	LogLevel string

	ConnectTimeout time.Duration
	// WaitingForUser, if set, reports that a person is being waited for, as in
	// a login. No timeout runs out on them.
	WaitingForUser func() bool
	MaxMessage     int
	// Backlog, if set, is a proxy's. No more is read from the server while it has no room.
	Backlog *backlog.Backlog

	// Patience is how long a server that is down is waited for, though not by
	// Connect itself if FailFastAtFirst is set.
	Patience        time.Duration
	FailFastAtFirst bool
	// Heal rebuilds a lost connection and its subscriptions at once, not at the next request.
	Heal    bool
	Restart Restart
	// RestartWhenNeeded has RestartOnCrash also start a Command that exited with 0 again, at the next request.
	RestartWhenNeeded bool
	// OnLost, if set, hears that the server lost its state, or is gone for good.
	// Close waits for it to return, so it must not call Close.
	OnLost func(err error, forGood bool)
	// OnNoStream, if set, hears that a legacy server over HTTP offers no stream for changes.
	OnNoStream func()

	// Intercept, if set, stands between the server and every message that is sent after the handshake.
	// It is called once, and life ends with the connection.
	Intercept func(life context.Context, conn *Conn, server ExchangeFunc) ExchangeFunc
	// OnGreeting, if set, hears of each handshake that succeeds.
	OnGreeting func(ServerDetails)
	// OnStray, if set, hears of text among a server's messages that is none.
	OnStray func(text []byte)
	// OnLinger, if set, hears of a Command that is still running ExitPatience after its input was closed.
	OnLinger     func()
	ExitPatience time.Duration
	// Instructions, if set, returns what takes the place of those in the server's greeting. Nil is none.
	Instructions func(given rawjson.Value) rawjson.Value
	// Handler deals with what the server sends outside any exchange.
	Handler Handler
	// Relay, if set, takes those messages instead, pings included.
	Relay func(*jsonrpc.Message)
	// ForHost says that one host's requests pass under their own ids.
	ForHost bool
	// Shared replaces ids and progress tokens, which several clients may repeat.
	Shared bool

	// NameSetting, if set, returns what the program calls a field of these options or
	// of its Target, such as a flag. Errors use that name in their advice.
	NameSetting func(field string) string

	// Trace, Verbose and Warn are optional, and are called concurrently.
	Trace   func(sent bool, message rawjson.Value)
	Verbose func(line string)
	Warn    func(line string)
}

// A Takeover replaces the Options of these names, so that a legacy host gets
// the server that was being started for a modern one.
type Takeover struct {
	Initialize *jsonrpc.Message
	Relay      func(*jsonrpc.Message)
}

// carriesHosts reports whether requests come from hosts, not only from mcpq itself.
func (o *Options) carriesHosts() bool { return o.Shared || o.ForHost }

func (o *Options) named(advice string) string { return setting.Namer(o.NameSetting).In(advice) }

// withHint adds the setting that would help to the errors that are made where the options are not at hand.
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
