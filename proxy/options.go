// Package proxy offers any server to any host, through one of two faces: ServeStdio, and Server for HTTP.
//
// Where host and server speak the same era and the host has the server to
// itself, messages pass unchanged. Otherwise they are translated.
package proxy

import (
	"log/slog"
	"time"

	"mcpq/internal/relay/bridge"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/pool"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// Options say which server to offer, and how. Only Target is required.
type Options struct {
	Target mcpconn.Target
	// Conn is the template for every connection to the server. Its NameSetting also names the fields of HTTPOptions.
	Conn  mcpconn.Options
	Tools ToolFilter
	// ReadOnly offers only the tools that are marked read-only.
	ReadOnly bool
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
	// Redact, if set, masks credentials in the failures that hosts are told of.
	Redact func(string) string
	Log    *slog.Logger
}

// ToolFilter hides tools and refuses calls to them, by the globs in Allow and Deny.
// In those, * stands for any text and ? for any one character. Deny wins, and ignores case.
type ToolFilter struct{ Allow, Deny []string }

// Caller is whoever a request is from: a stable Name, and the Scopes and Claims of its token.
type Caller = caller.Caller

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
	return bridge.Options{
		Options: pool.Options{
			Target: o.Target, Conn: o.Conn, Roots: o.Roots, Ping: o.Ping, OneConnection: o.Sharing == ShareAll, Log: o.Log,
		},
		SharesLegacy: o.Sharing != ShareNothing, ReadOnly: o.ReadOnly, OnDemand: o.OnDemand,
		Tools:   middleware.ToolFilter{Allow: o.Tools.Allow, Deny: o.Tools.Deny, Warn: o.Conn.Warn},
		Timeout: o.Timeout, Failures: middleware.Failures{Redact: o.Redact},
	}
}

// A tracer is Options.TraceHost, and may be nil.
type tracer func(sent bool, text []byte)

func (t tracer) note(sent bool, text []byte) {
	if t != nil {
		t(sent, text)
	}
}
