// Package proxy offers any MCP server to any host, on stdio (ServeStdio) or over HTTP (Server).
//
// If the host and the server speak the same era and the host has the server to itself, messages pass unchanged. Otherwise they are translated.
//
// This package holds the host-facing side: framing, HTTP sessions and streams, limits and metrics.
// Forwarding and translation belong to the bridge package, and connecting to a server belongs to mcpconn.
package proxy

import (
	"cmp"
	"io"
	"log/slog"
	"time"

	"mcpq/internal/policy"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/gate"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/pool"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Options say which server to offer, and how. Only Target is required.
type Options struct {
	Target mcpconn.Target
	// Names are the names by which rules may refer to the server. The access log uses the first.
	Names []string
	// IsGroup is set if Target is one of mcpq's groups. Rules then refer to the group's members by name instead.
	IsGroup bool
	// Conn is the template for every connection to the server. Its NameSetting also names the fields of HTTPOptions.
	Conn mcpconn.Options
	// Rule applies to every host.
	Rule Rule
	// PassRoots lets the roots of authenticated callers reach the server.
	PassRoots bool
	// OnDemand offers four tools, with which a model finds, describes and calls the others.
	OnDemand bool
	// Timeout, if set, bounds every request but a subscription.
	Timeout time.Duration
	// Ping, if set, is how often a legacy upstream session is pinged to keep it alive.
	Ping time.Duration
	// Roots, if set, is the result of roots/list on a shared connection.
	Roots   rawjson.Value
	Sharing Sharing
	// TraceHost, if set, is called with everything that hosts send, even if it is not JSON, and with
	// everything sent to them. It may be called concurrently.
	TraceHost func(sent bool, text []byte)
	// AccessLog, if set, receives one line of JSON for each request. It must be safe for concurrent use, and must report its own write failures.
	AccessLog io.Writer
	// Redact, if set, masks credentials in the error messages that are sent to hosts.
	Redact func(string) string
	Log    *slog.Logger
}

// Caller identifies who sent a request. It has a stable Name, the Scopes and Claims of its token, and its Access.
type Caller = caller.Caller

// Access says what a Caller may use, and how much.
type Access = caller.Access

// Rule limits the servers, tools, resources, prompts and events that may be seen and used, by lists of globs.
type Rule = policy.Rule

// Sharing says which hosts share an upstream connection. Modern hosts always share one.
type Sharing int

// The degrees of sharing.
const (
	// ShareNothing gives each legacy session a connection of its own.
	ShareNothing Sharing = iota
	// ShareByEra puts legacy sessions on one connection.
	ShareByEra
	// ShareAll uses a single connection even if the server speaks both eras, and also shares resource
	// reads. Use it when all callers are the same person.
	ShareAll
)

func (o Options) forBridge() bridge.Options {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	var record func(access.Entry)
	if o.AccessLog != nil {
		record = func(e access.Entry) { o.logAccess(e) }
	}
	return bridge.Options{
		Name: cmp.Or(o.Names...), Record: record, Rules: o.Rule.AsRules(),
		Gate: gate.Options{Names: o.Names, IsGroup: o.IsGroup, PassRoots: o.PassRoots, Warn: o.Conn.Warn},
		Options: pool.Options{
			Target: o.Target, Conn: o.Conn, Roots: o.Roots, Ping: o.Ping, OneConnection: o.Sharing == ShareAll, Log: o.Log,
		},
		SharesLegacy: o.Sharing != ShareNothing, OnDemand: o.OnDemand,
		Timeout: o.Timeout, Failures: middleware.Failures{Redact: o.Redact},
	}
}

// logAccess writes an entry to the access log, if there is one. It returns false if the write failed.
func (o Options) logAccess(e access.Entry) bool {
	if o.AccessLog == nil {
		return true
	}
	_, err := o.AccessLog.Write(e.Line())
	return err == nil
}

// A tracer is Options.TraceHost, and may be nil.
type tracer func(sent bool, text []byte)

func (t tracer) note(sent bool, text []byte) {
	if t != nil {
		t(sent, text)
	}
}
