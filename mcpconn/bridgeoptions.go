package mcpconn

import (
	"mcpq/internal/base/backlog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

// BridgeOptions configure a connection that carries the messages of hosts. A program that makes its own requests leaves them unset.
type BridgeOptions struct {
	// ForHost is set if the connection carries the requests of a single host, whose ids are passed on unchanged.
	ForHost bool
	// Shared is set if several clients use the connection. Request ids and progress tokens are then rewritten, so that they cannot collide.
	Shared bool
	// Relay, if set, receives what the server sends outside any exchange, including pings, instead of Options.Handler.
	Relay func(*jsonrpc.Message)
	// Backlog, if set, is a proxy's count of undelivered answers. Reading from the server pauses while it is full.
	Backlog *backlog.Backlog

	// Initialize, if set, is a host's own initialize request, which is tried before server/discover. The
	// host, not the connection, must then send notifications/initialized.
	Initialize *jsonrpc.Message
	// Takeover, if set, is read while Connect waits for the answer to server/discover. It lets a host that
	// has stopped waiting for that answer supply its own initialize request.
	Takeover <-chan Takeover
	// PreferLegacy tries initialize first, as Initialize does.
	PreferLegacy bool
	// Instructions, if set, returns a replacement for the instructions that the server gave in the handshake. A nil result removes them.
	Instructions func(given rawjson.Value) rawjson.Value

	// FailFastAtFirst keeps Options.RetryFor from applying to the initial Connect.
	FailFastAtFirst bool
	// RestartWhenNeeded extends RestartOnCrash: a Command that exited with status 0 is also restarted, at the next request.
	RestartWhenNeeded bool
}

// A Takeover replaces the Initialize and Relay of BridgeOptions during the handshake. It lets a legacy host
// use the server that was being started for a modern one.
type Takeover struct {
	Initialize *jsonrpc.Message
	Relay      func(*jsonrpc.Message)
}

// carriesHosts reports whether requests come from hosts, not only from mcpq itself.
func (o *BridgeOptions) carriesHosts() bool { return o.Shared || o.ForHost }
