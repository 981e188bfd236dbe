// Package proxy offers any server to any host, through one of two faces: ServeStdio, and Server for HTTP.
//
// Where host and server speak the same era and the host has the server to
// itself, messages pass unchanged. Otherwise they are translated.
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
	// Names are what rules may call the server. The access log uses the first.
	Names []string
	// IsGroup is set if Target is one of mcpq's groups, whose members they name instead.
	IsGroup bool
	// Conn is the template for every connection to the server. Its NameSetting also names the fields of HTTPOptions.
	Conn mcpconn.Options
	// Rule holds for every host.
	Rule Rule
	// PassRoots lets the roots of authenticated callers reach the server.
	PassRoots bool
	// OnDemand offers four tools, with which a model finds, describes and calls the others.
	OnDemand bool
	// Timeout, if set, bounds every request but a subscription.
	Timeout time.Duration
	// Ping, if set, is how often a legacy session is pinged to keep it alive.
	Ping time.Duration
	// Roots, if set, is the result of roots/list on a shared connection.
	Roots   rawjson.Value
	Sharing Sharing
	// TraceHost, if set, is called concurrently with what hosts send, whether or not that is JSON, and with what they are sent.
	TraceHost func(sent bool, text []byte)
	// AccessLog, if set, is written one line of JSON for each request, concurrently. It reports its own failures.
	AccessLog io.Writer
	// Redact, if set, masks credentials in the failures that hosts are told of.
	Redact func(string) string
	Log    *slog.Logger
}

// Caller is whoever a request is from: a stable Name, the Scopes and Claims of its token, and its Access.
type Caller = caller.Caller

// Access says what a Caller may use, and how much.
type Access = caller.Access

// Rule limits the servers, tools, resources, prompts and events that may be seen and used, by lists of globs.
type Rule = policy.Rule

// Sharing says which hosts share a connection. Modern ones always do.
type Sharing int

// The degrees of sharing.
const (
	// ShareNothing gives each legacy session a connection of its own.
	ShareNothing Sharing = iota
	// ShareByEra puts legacy sessions on one connection.
	ShareByEra
	// ShareAll keeps to one connection even if the server speaks both eras, and
	// shares resource reads too. It suits callers who are all the same person.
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

// logAccess reports false if the line was lost.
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
