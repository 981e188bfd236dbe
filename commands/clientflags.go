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

// surveyTimeout is how long each of many servers has, where the user sets no limit.
const surveyTimeout = 20 * time.Second

// clientOptions are the flags of the commands that ask a server for something.
type clientOptions struct {
	connectOptions
	output  outputOptions
	answers answerOptions
	retry   client.Retry
	// adjust, if set, changes the options of each connection.
	adjust func(*mcpconn.Options)
}

func (o *clientOptions) flags(e *env) []cli.Flag {
	return slices.Concat(o.output.flags(), o.output.tableFlags(), group("Output",
		toggle(&o.strict, "strict", "exit 3 on a result that breaks the specification or its outputSchema"),
	), o.answers.flags(), o.clientFlags(e))
}

// withClient connects to a server for as long as use takes.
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

// fromEach joins the items of many servers, each with "server" added, and warns of each server that fails.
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

// forManyServers keeps any one of many servers from holding up the rest.
func (o *connectOptions) forManyServers(e *env) {
	o.noLogin = !o.forceLogin
	o.Timeout = cmp.Or(o.Timeout, surveyTimeout)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, o.Timeout)
	if resolver, err := o.resolver(e).WithSnapshot(); err == nil { // If the file cannot be read, resolving a name says so.
		o.many = &resolver
	}
}
