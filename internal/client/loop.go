package client

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"time"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/base/wait"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

// This file implements the loops around a tool call. From outermost to innermost, they are pagination, polling and retrying. A page's links are
// followed after its last poll.

// A Loop says how often a tool is called, and what is done with each result. The zero value makes one call.
type Loop struct {
	// Until, if set, repeats the call until the filter is true for the result. Every is the pause between calls.
	Until *output.Filter
	Every time.Duration
	// Next, if set, extracts the next page's cursor from a result. The cursor is passed as the argument Key. MaxPages is 0 for no limit.
	Next     *output.Filter
	Key      string
	MaxPages int
	// PathForRest, if set, is the -o that the advice on resuming names.
	PathForRest string

	FollowLinks bool
	// Scope is the scope of the filters. Result sets its Arguments for each call.
	Scope *output.Scope
}

// Result returns the last result of polling, with its links followed. The result may report the tool's failure.
// If a link cannot be read, it returns both the result and an error.
func (c *Client) Result(ctx context.Context, call ToolCall, loop Loop) (rawjson.Value, error) {
	loop.Scope.Arguments = call.Params.Get("arguments")
	result, err := c.poll(ctx, call, loop)
	if err != nil || !loop.FollowLinks || output.ToolFailure(result) != nil {
		return result, err
	}
	return c.followLinks(ctx, result)
}

func (c *Client) poll(ctx context.Context, call ToolCall, loop Loop) (rawjson.Value, error) {
	for start, count := time.Now(), 1; ; count++ {
		result, err := c.Retrying(ctx, mcp.CallTool, call.Tool, func() (rawjson.Value, error) { return c.CallTool(ctx, c.WithProgress(call)) })
		if err != nil || loop.Until == nil || output.ToolFailure(result) != nil {
			return result, err
		}
		if isDone, err := loop.Until.Holds(ctx, result); err != nil {
			return nil, err
		} else if isDone {
			return result, nil
		}
		c.opts.Streams.Status(fmt.Sprintf("waited %s; --until is still false after call %d", time.Since(start).Round(time.Second), count))
		if err := wait.For(ctx, loop.Every); err != nil {
			return nil, fmt.Errorf("%w\n--until was still false after call %d, which gave %.300s", err, count,
				c.opts.Streams.Secrets.Redact(output.DataOf(result).Or(rawjson.Quote(output.TextOf(result))).OneLine().Display()))
		}
	}
}

// Pages yields each page's result, and stops after the first error. An error after the first page says how to resume.
func (c *Client) Pages(ctx context.Context, call ToolCall, loop Loop) iter.Seq2[rawjson.Value, error] {
	return func(yield func(rawjson.Value, error) bool) {
		p, err := newPager(call, loop)
		for isLast := false; err == nil && !isLast; {
			var page rawjson.Value
			if page, err = c.Result(ctx, p.call, loop); err == nil {
				err = output.ToolFailure(page)
			}
			if err != nil {
				err = p.failure(err)
				break
			}
			if !yield(page, nil) {
				return
			}
			if isLast, err = p.advance(ctx, page); err == nil && !isLast && loop.MaxPages > 0 && p.number > loop.MaxPages {
				c.opts.Streams.Notef("stopped at --max-pages %d, and there are more; %s", loop.MaxPages, p.resumable(nil).Advice())
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// A pager builds the call for each page in turn.
type pager struct {
	Loop
	call   ToolCall
	input  schema.Schema
	key    args.Key
	number int
	cursor args.Arg
	// replaces is Key, if the first call has that argument.
	replaces string
	// seen has a digest of the arguments of each page.
	seen map[[16]byte]struct{}
}

func newPager(call ToolCall, loop Loop) (p *pager, err error) {
	p = &pager{Loop: loop, call: call, input: schema.New(call.Tool.Get("inputSchema")), number: 1, seen: map[[16]byte]struct{}{}}
	p.key, err = args.Locate(loop.Key, p.input)
	if names := call.Tool.Get("inputSchema", "properties").Names(); err == nil && !p.key.IsKnown {
		err = fmt.Errorf("the tool has no argument %q%s", loop.Key, suggest.Hint(loop.Key, names))
	}
	if err != nil {
		return nil, fault.Usage.Errorf("--paginate: %w", err)
	}
	first := call.Params.Get("arguments")
	p.isNew(first)
	if usual := p.key.Schema.Keyword("default"); p.key.IsIn(first) {
		p.replaces = loop.Key
	} else if usual != nil { // Sending the default would fetch the first page again.
		same, _ := args.Build(first, []args.Arg{{Key: loop.Key, Value: usual}}, p.input) // Such an error comes again with the second page.
		p.isNew(same)
	}
	return p, nil
}

// advance sets the call for the page after this one, or reports that there is none.
func (p *pager) advance(ctx context.Context, page rawjson.Value) (isLast bool, err error) {
	outputs, err := p.Next.Outputs(ctx, page, 2)
	switch {
	case err != nil:
		return false, fmt.Errorf("page %d: %w", p.number, err)
	case len(outputs) > 1:
		return false, fault.Output.Errorf("page %d: --paginate: the filter has more than one output", p.number)
	case len(outputs) == 0 || slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(outputs[0])):
		return true, nil
	}
	p.number++
	arguments, err := p.withCursor(outputs[0])
	if err != nil {
		return false, fault.Output.Errorf("page %d: --paginate: %w", p.number, err)
	}
	if p.call.Params = p.call.Params.With("arguments", arguments); !p.isNew(arguments) {
		return false, fault.Protocol.Errorf("page %d gives %s, which has been sent before or is the default, so the pages would never end; check the filter of --paginate", p.number-1, p.words())
	}
	return false, nil
}

// withCursor returns the arguments for the next page. The cursor keeps its JSON type, unless the schema accepts it only
// after the conversion that ARG=TEXT applies.
func (p *pager) withCursor(cursor rawjson.Value) (rawjson.Value, error) {
	build := func(arg args.Arg) (arguments rawjson.Value, fits bool, err error) {
		arguments, err = args.Build(p.call.Params.Get("arguments"), []args.Arg{arg}, p.input)
		_, mismatch := p.input.Check(arguments)
		return arguments, err == nil && mismatch == nil, err
	}
	p.cursor = args.Arg{Key: p.Key, Value: cursor}
	exact, fits, err := build(p.cursor)
	if fits || cursor.Kind() == rawjson.Object || cursor.Kind() == rawjson.Array {
		return exact, err
	}
	asText := args.Arg{Key: p.Key, Text: cursor.Display()}
	if typed, fits, _ := build(asText); fits { // If neither fits, the server decides.
		p.cursor = asText
		return typed, nil
	}
	return exact, err
}

func (p *pager) isNew(arguments rawjson.Value) bool {
	sum, known := sha256.Sum256(arguments.Canonical()), len(p.seen)
	p.seen[[16]byte(sum[:])] = struct{}{}
	return len(p.seen) > known
}

// words returns the ARGs that ask for the current page.
func (p *pager) words() string {
	if p.cursor.Value == nil {
		return output.ShellWord(p.Key + "=" + p.cursor.Text)
	}
	return output.ShellWords(args.WordsAt(p.Key, p.cursor.Value, p.key.Schema)...)
}

func (p *pager) failure(err error) error {
	if p.number == 1 {
		return err
	}
	return p.resumable(fmt.Errorf("page %d: %w", p.number, err))
}

func (p *pager) resumable(err error) output.Resumable {
	r := output.Resumable{Err: err, Words: p.words(), Replaces: p.replaces}
	if p.PathForRest != "" {
		r.Words += " " + output.ShellWords("-o", p.PathForRest)
	}
	return r
}
