package commands

import (
	"cmp"
	"context"
	"sync"
	"time"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// send makes the request that one line of a batch asks for.
func (b *batch) send(ctx context.Context, text []byte) (rawjson.Value, error) {
	object, err := rawjson.Parse(text)
	switch tool, method := object.Get("tool"), object.Get("method"); {
	case err != nil:
		return nil, fault.Usage.Wrap(err)
	case b.tool != "":
		return b.call(ctx, b.tool, object)
	case tool.Text() != "" && object.Without("tool", "arguments").Names() == nil:
		return b.call(ctx, tool.Text(), object.Get("arguments").Or(rawjson.NewObject()))
	case method.Text() != "" && object.Without("method", "params", "jsonrpc", "id").Names() == nil:
		return b.client.request(ctx, method.Text(), object.Get("params").Or(nil))
	default:
		return nil, fault.Usage.Errorf(`expected {"tool":...,"arguments":...} or {"method":...,"params":...}, with no other members`)
	}
}

func (b *batch) call(ctx context.Context, name string, arguments rawjson.Value) (rawjson.Value, error) {
	if arguments.Kind() != rawjson.Object {
		return nil, fault.Usage.Errorf("the arguments must be a JSON object, not %s", arguments.Kind())
	}
	tool, err := b.lookUp(ctx, name)
	if err == nil && !b.noCheck {
		err = b.check(tool, arguments)
	}
	if err != nil {
		return nil, err
	}
	return b.client.callTool(ctx, tool.definition, rawjson.NewObject().WithText("name", name).With("arguments", arguments))
}

// check warns once for each tool, not for each line.
func (b *batch) check(tool *batchTool, arguments rawjson.Value) error {
	warnings, err := tool.input.Check(arguments)
	if len(warnings) > 0 && err == nil {
		tool.warned.Do(func() { b.printer.Warn(warnings[0]) })
	}
	return fault.Usage.Wrap(err)
}

// A toolbox is the server's tools, as last listed.
type toolbox struct {
	mu     sync.Mutex
	byName map[string]*batchTool
	items  []rawjson.Value
	err    error
	missed string // the name for which they were listed
	listed time.Time
}

type batchTool struct {
	definition rawjson.Value
	input      schema.Schema
	warned     sync.Once
}

// lookUp lists again for a tool that it does not know, since an earlier line
// may have added it, but not again and again for the same one.
func (b *batch) lookUp(ctx context.Context, name string) (*batchTool, error) {
	box := &b.tools
	box.mu.Lock()
	defer box.mu.Unlock()
	if box.byName[name] == nil && (name != box.missed || time.Since(box.listed) > time.Second) {
		ctx, cancel := b.client.limited(ctx)
		defer cancel()
		box.items, box.err = b.client.list(ctx, mcp.Tools())
		box.byName, box.missed, box.listed = map[string]*batchTool{}, name, time.Now()
		for _, item := range box.items {
			box.byName[item.Get("name").Text()] = &batchTool{definition: item, input: schema.New(item.Get("inputSchema"))}
		}
	}
	if tool := box.byName[name]; tool != nil || b.noCheck {
		return cmp.Or(tool, new(batchTool)), nil
	}
	return nil, cmp.Or(box.err, unknownItem(mcp.Tools(), name, box.items))
}
