package client

// This file asks a server what package check needs to know. It sends nothing that could change the server's state.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/check"
	"mcpq/internal/target"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

const (
	// exitTimeout is how long a server has to exit after its stdin is closed.
	exitTimeout = 5 * time.Second
	// maxOverheard limits the findings about messages and stray output that are observed in passing, since a server can send those endlessly.
	maxOverheard = 20
)

// An inspection is used by one goroutine, except for addFromCallbackd, which mu guards.
type inspection struct {
	*Client
	findings []check.Finding

	mu               sync.Mutex
	addFromCallbackd []check.Finding
}

// Inspect connects to a server, checks it, and returns the findings, even if it also returns an error. It passes track the function that closes
// the connection, and calls the function that track returns when it is done.
func Inspect(ctx context.Context, route *target.Route, opts Options, track func(func()) func()) (_ []check.Finding, err error) {
	in := &inspection{}
	for _, err := range route.MissingPrograms() {
		in.add(check.Found(check.MissingProgram, "server", "", "%v", err))
	}
	if route.Auth != nil {
		if err := route.Auth.CheckMetadata(ctx); err != nil {
			in.add(check.Found(check.OAuthMetadata, "server", "", "%v", err))
		}
	}
	opts.Adjust = in.listen
	switch in.Client, err = Connect(ctx, route, opts); fault.KindOf(err) {
	case fault.Protocol, fault.RPC:
		in.add(check.Found(check.Handshake, "server", "", "%v", err))
		err = nil
	default:
	}
	if in.Client != nil {
		hangUp := track(in.Close)
		err = in.ask(ctx)
		hangUp()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.add(in.addFromCallbackd...)
	return in.findings, cmp.Or(context.Cause(ctx), err)
}

func (in *inspection) add(findings ...check.Finding) { in.findings = append(in.findings, findings...) }

func (in *inspection) addFromCallback(findings ...check.Finding) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, f := range findings {
		isKnown := slices.ContainsFunc(in.addFromCallbackd, func(other check.Finding) bool { return other.Message == f.Message })
		if !isKnown && (len(in.addFromCallbackd) < maxOverheard || f.Rule == check.IgnoresEOF) {
			in.addFromCallbackd = append(in.addFromCallbackd, f)
		}
	}
}

func (in *inspection) listen(o *mcpconn.Options) {
	trace := o.Trace
	o.Trace = func(sent bool, message rawjson.Value) {
		if trace != nil {
			trace(sent, message)
		}
		if !sent {
			in.addFromCallback(check.Message(message)...)
		}
	}
	onStray := o.OnStray
	o.OnStray = func(text []byte) {
		if onStray != nil {
			onStray(text)
		}
		in.addFromCallback(strayFinding(text))
	}
	o.ExitTimeout, o.OnLinger = exitTimeout, func() {
		in.addFromCallback(check.Found(check.IgnoresEOF, "server", "", "it still ran %s after its input ended", units.FormatDuration(exitTimeout)))
	}
}

func (in *inspection) ask(ctx context.Context) error {
	in.add(slices.DeleteFunc(in.greetingFindings(), func(f check.Finding) bool { return f.Rule == check.Envelope })...) // listen has reported those.
	for _, list := range mcp.Lists() {
		if err := in.askList(ctx, list); err != nil {
			return err
		}
	}
	in.tryForeignOrigin(ctx)
	if !in.Conn.Server().Modern() {
		if _, err := in.probe(ctx, mcp.Ping, nil); err != nil {
			in.add(check.Found(check.NoAnswer, mcp.Ping, "", "it failed: %v", err))
		}
	}
	in.tryUnknownMethod(ctx)
	return nil
}

func (in *inspection) probe(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	ctx, cancel := in.WithTimeout(ctx)
	defer cancel()
	return in.Request(ctx, method, params)
}

func (in *inspection) askList(ctx context.Context, list mcp.List) error {
	server := in.Conn.Server()
	isDeclared := server.Offers(list.Capability)
	pager, findings, err := in.readPages(ctx, list)
	switch kind := fault.KindOf(err); {
	case !isDeclared && pager.Items == nil:
		return nil
	case !isDeclared:
		in.add(check.Found(check.Capability, list.Method, "", "it lists %s, but does not declare %q", list.Name, list.Capability))
	case list == mcp.Templates() && jsonrpc.HasCode(err, jsonrpc.CodeMethodNotFound): // Templates are optional.
	case err != nil && (kind == fault.RPC || kind == fault.Protocol || kind == fault.Timeout):
		in.add(check.Found(check.Capability, list.Method, "", "%q is declared, but this failed: %v", list.Capability, err))
	case err != nil:
		return err
	}
	in.add(append(findings, check.Items(list, pager.Items, server.Modern())...)...)
	return nil
}

// readPages fetches every page of a list. It reports only the first malformed page, since the others will have the same faults.
func (in *inspection) readPages(ctx context.Context, list mcp.List) (pager *mcp.Pager, findings []check.Finding, _ error) {
	const maxListFactor = 4
	pager = &mcp.Pager{List: list, Modern: in.Conn.Server().Modern()}
	var params rawjson.Value
	for size := 0; ; {
		page, err := in.probe(ctx, list.Method, params)
		if err != nil {
			return pager, findings, err
		}
		if findings == nil {
			findings = check.Result(list.Method, page, pager.Modern)
		}
		params, err = pager.Add(page)
		if size += len(page); size/maxListFactor > in.MaxMessage {
			err = errors.New("its pages together are over four times the size limit of a message")
		} else if pager.Repeated {
			err = errors.New("it repeats its cursor, so that a client never gets to the end")
		}
		if err != nil {
			return pager, append(findings, check.Found(check.Pages, list.Method, "", "%v", err)), nil
		}
		if params == nil {
			return pager, findings, nil
		}
	}
}

func (in *inspection) tryUnknownMethod(ctx context.Context) {
	const method = "mcpq/no-such-method"
	_, err := in.probe(ctx, method, nil)
	switch rpc, isAnswer := errors.AsType[*jsonrpc.Error](err); {
	case err == nil:
		in.add(check.Found(check.NoAnswer, method, "", "it gave a result"))
	case fault.KindOf(err) == fault.Timeout, in.Conn.Err() != nil:
		in.add(check.Found(check.NoAnswer, method, "", "it got no answer: %v", err))
	case !isAnswer:
		in.add(check.Found(check.ErrorCode, method, "", "it was refused, but not in JSON-RPC: %v", err))
	case rpc.Code != jsonrpc.CodeMethodNotFound:
		in.add(check.Found(check.ErrorCode, method, "", "its error's code is %d", rpc.Code))
	}
}

// tryForeignOrigin checks that the server refuses a handshake with a foreign Origin header, as a page on another site would send.
func (in *inspection) tryForeignOrigin(ctx context.Context) {
	const origin = "https://elsewhere.invalid"
	endpoint, isEndpoint := in.Target.(mcpconn.Endpoint)
	if !isEndpoint || !target.IsURL(in.URL) {
		return
	}
	endpoint.Header = endpoint.Header.Clone()
	endpoint.Header.Set("Origin", origin)
	if conn, err := mcpconn.Connect(ctx, endpoint, in.Options); err == nil { // Any kind of refusal passes.
		conn.Close()
		in.add(check.Found(check.ForeignOrigin, "server", "", "it accepted a request with the Origin %s", origin))
	}
}
