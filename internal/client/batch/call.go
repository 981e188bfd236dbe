package batch

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/client"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A request is a line that is ready to be sent. Its method is empty for a tool's call.
type request struct {
	method string
	client.ToolCall
}

func (b *Batch) prepare(ctx context.Context, line *Line) (r request, err error) {
	noCheck := b.NoCheck || line.expects.isError // A line that expects an error is testing the server's own validation.
	switch object := line.request; {
	case b.Tool != "":
		r, err = b.prepareCall(ctx, b.Tool, object, noCheck)
	case object.Get("tool").Text() != "" && object.Without("tool", "arguments", "id", "assert", "expect").Names() == nil:
		r, err = b.prepareCall(ctx, object.Get("tool").Text(), object.Get("arguments").Or(rawjson.NewObject()), noCheck)
	case object.Get("method").Text() != "" && object.Without("method", "params", "jsonrpc", "id", "assert", "expect").Names() == nil:
		r.method, r.Params = object.Get("method").Text(), object.Get("params").Or(nil)
	default:
		err = fault.Usage.Errorf(`expected {"tool":...,"arguments":...} or {"method":...,"params":...}, with no other members but id, assert and expect`)
	}
	if err != nil && b.Rows {
		err = fmt.Errorf("row %d: %w", line.Number, err)
	}
	return r, err
}

func (b *Batch) prepareCall(ctx context.Context, name string, arguments rawjson.Value, noCheck bool) (r request, err error) {
	if arguments.Kind() != rawjson.Object {
		return r, fault.Usage.Errorf("the arguments must be a JSON object, not %s", arguments.Kind())
	}
	arguments, _ = b.given.Over(arguments) // Open has already checked that this cannot fail.
	tool, err := b.lookUp(ctx, name, noCheck)
	if err == nil && !noCheck {
		err = b.check(tool, arguments)
	}
	if err == nil {
		r.Tool, r.Params = tool.definition, rawjson.NewObject().WithText("name", name).With("arguments", arguments)
	}
	return r, err
}

func (b *Batch) send(ctx context.Context, r request) (rawjson.Value, error) {
	ctx, cancel := b.client.WithTimeout(ctx)
	defer cancel()
	attempts := 0
	return b.client.Retrying(ctx, cmp.Or(r.method, mcp.CallTool), r.Tool, func() (rawjson.Value, error) {
		if attempts++; attempts > 1 { // carryOut has already paced the first attempt.
			if err := b.pacer.await(ctx); err != nil {
				return nil, err
			}
		}
		if r.method != "" {
			return b.client.RequestAny(ctx, r.method, r.Params)
		}
		return b.client.CallTool(ctx, r.ToolCall)
	})
}

// check validates a line's arguments. It prints a warning once for each tool, not once for each line.
func (b *Batch) check(tool *listedTool, arguments rawjson.Value) error {
	warnings, err := tool.input.Check(arguments)
	if len(warnings) > 0 && err == nil {
		tool.warned.Do(func() { b.Streams.Warn(warnings[0]) })
	}
	return fault.Usage.Wrap(err)
}

// tools is the server's tools, as last listed.
type tools struct {
	// listing guards the fields below, and is held during the list request.
	listing wait.Lock
	byName  map[string]*listedTool
	items   []rawjson.Value
	err     error
	// missed is the unknown name that caused the last list request.
	missed string
	listed time.Time

	// sought maps each name to its lookup in a group. It is not guarded by listing.
	sought sync.Map
}

// A listedTool is safe for concurrent use.
type listedTool struct {
	definition rawjson.Value
	input      schema.Schema
	warned     sync.Once
}

// lookUp returns a tool's definition. For an unknown name it lists the tools again, since an earlier line may have added the tool. Repeated
// misses of the same name list them at most once a second.
func (b *Batch) lookUp(ctx context.Context, name string, noCheck bool) (*listedTool, error) {
	if b.client.ReachesGroup() {
		return b.lookUpInGroup(ctx, name, noCheck)
	}
	known := &b.tools
	if err := known.listing.Acquire(ctx); err != nil {
		return nil, err
	}
	defer known.listing.Release()
	if known.byName[name] == nil && (name != known.missed || time.Since(known.listed) > time.Second) {
		ctx, cancel := b.client.WithTimeout(ctx)
		defer cancel()
		known.items, known.err = b.client.List(ctx, mcp.Tools())
		known.byName, known.missed, known.listed = map[string]*listedTool{}, name, time.Now()
		for _, item := range known.items {
			known.byName[item.Get("name").Text()] = &listedTool{definition: item, input: schema.New(item.Get("inputSchema"))}
		}
	}
	if tool := known.byName[name]; tool != nil || noCheck {
		return cmp.Or(tool, new(listedTool)), nil
	}
	return nil, cmp.Or(known.err, b.client.UnknownItem(mcp.Tools(), name, known.items))
}

// lookUpInGroup looks up each tool separately, so that only that tool's member is started and no line waits for an unrelated member.
func (b *Batch) lookUpInGroup(ctx context.Context, name string, noCheck bool) (*listedTool, error) {
	mine := wait.NewAttempt[*listedTool]()
	stored, isShared := b.tools.sought.LoadOrStore(name, mine)
	attempt := stored.(*wait.Attempt[*listedTool])
	if !isShared {
		ctx, cancel := b.client.WithTimeout(ctx)
		defer cancel()
		item, err := b.client.Find(ctx, mcp.Tools(), name)
		if mine.Finish(&listedTool{definition: item, input: schema.New(item.Get("inputSchema"))}, err); err != nil {
			b.tools.sought.Delete(name)
		}
	}
	tool, err := attempt.Wait(ctx)
	if err != nil && noCheck {
		return new(listedTool), nil
	}
	return tool, err
}
