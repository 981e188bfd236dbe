package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/internal/ask"
	"mcpq/internal/client"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
)

// defaultCheckTimeout is the default for --timeout in check, and for each server in the commands that query many.
const defaultCheckTimeout = 20 * time.Second

// clientOptions are the flags of the commands that ask a server for something.
type clientOptions struct {
	connectOptions
	output  outputOptions
	answers answerOptions
	retry   client.Retry
	// adjust, if set, changes the options of each connection before it is opened.
	adjust func(*mcpconn.Options)
}

func (o *clientOptions) flags(e *env) []cli.Flag {
	return slices.Concat(o.output.flags(), o.output.tableFlags(), group("Output",
		toggle(&o.strict, "strict", "exit 3 if a result violates the specification or the tool's outputSchema"),
	), o.answers.flags(), o.clientFlags(e))
}

// withClient connects to a server, calls use, and closes the connection.
func (o *clientOptions) withClient(ctx context.Context, e *env, ref target.Ref, use func(*client.Client) error) error {
	s, answers, err := o.prepare(e, ref)
	if err != nil {
		return err
	}
	return o.withRoute(ctx, e, s, o.mayLogIn(e), func(route *target.Route) error { return o.connect(ctx, e, route, answers, use) })
}

func (o *clientOptions) prepare(e *env, ref target.Ref) (*target.Plan, *ask.Answers, error) {
	s, err := o.resolver(e).Resolve(ref)
	if err != nil {
		return nil, nil, err
	}
	answers, err := o.answers.read(e, argumentSource(e, s.MaxMessage))
	return s, answers, err
}

func (o *clientOptions) connect(ctx context.Context, e *env, route *target.Route, answers *ask.Answers, use func(*client.Client) error) error {
	c, err := client.Connect(ctx, route, client.Options{
		Answers: answers, Streams: e.streams, Verbose: o.verbose, Strict: o.strict, Strays: &o.strays, Adjust: o.adjust, Retry: o.retry,
		OnCall: func() { e.hasCalled.Store(true) },
	})
	if err != nil {
		return err
	}
	defer e.shutdown.closer(c.Close)()
	defer e.streams.ClearStatus()
	return use(c)
}

// fromEach fetches items from many servers concurrently, and adds a "server" field to each item. It warns about each server that fails.
func fromEach(e *env, refs []target.Ref, fetch func(target.Ref) ([]rawjson.Value, error)) (items []rawjson.Value, failures []error) {
	found, failures := make([][]rawjson.Value, len(refs)), make([]error, len(refs))
	client.ForEach(len(refs), func(i int) {
		if found[i], failures[i] = fetch(refs[i]); failures[i] != nil {
			e.streams.Warn(fmt.Sprintf("%s: %v", refs[i], failures[i]))
		}
		for j, item := range found[i] {
			found[i][j] = item.WithText("server", refs[i].String())
		}
	})
	return slices.Concat(found...), failures
}

// forManyServers sets timeouts and turns off browser logins (unless --login is given), so that one server cannot block the rest.
func (o *connectOptions) forManyServers(e *env) {
	o.noLogin = !o.forceLogin
	o.Timeout = cmp.Or(o.Timeout, defaultCheckTimeout)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, o.Timeout)
	if resolver, err := o.resolver(e).WithSnapshot(); err == nil { // If the config cannot be read, the error is reported when a name is resolved.
		o.many = &resolver
	}
}
