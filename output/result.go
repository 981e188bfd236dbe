package output

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ToolResult prints the result of a call. A result that reports failure is
// returned as an error, and never written to a file.
func (p *Printer) ToolResult(ctx context.Context, result rawjson.Value) error {
	return p.limit(ctx, result, p.toolResult)
}

func (p *Printer) toolResult(ctx context.Context, result rawjson.Value) error {
	if err := ToolFailure(result); err != nil {
		if p.Structured() && p.Path == "" && p.Format == "" {
			_ = p.Value(ctx, result) // The tool's failure is the one to report.
		}
		return err
	}
	if p.Format != "" && p.Filter == nil {
		if names := NonText(result); names != nil {
			p.NoteLeftOut(names)
		}
		result = DataOf(result).Or(rawjson.NewObject().WithText("text", TextOf(result)))
	}
	if p.Structured() {
		return p.Value(ctx, result)
	}
	if content := result.Get("content"); content.Present() && content.Kind() != rawjson.Array {
		return fault.Protocol.Errorf("the result's content is %s, not an array; see it with --json", content.Kind())
	}
	blocks, structured := blocksOf(result.Get("content"), contentBlock), result.Get("structuredContent")
	if structured.Present() && (isFolder(p.Path) || !slices.ContainsFunc(blocks, block.isText)) {
		blocks = append(blocks, block{raw: structured, kind: structuredKind, mediaType: "application/json"})
	}
	printable := func(b block) bool {
		return b.isText() || b.kind == structuredKind || b.link != nil && b.text != nil || len(blocks) == 1 && b.text != nil
	}
	return p.content(result, blocks, printable, func(out *Sink, b block) error {
		if b.text != nil {
			writeLine(out, b.text)
		} else {
			out.json(b.raw, out.terminal)
			out.string("\n")
		}
		return nil
	})
}

const structuredKind = "structuredContent"

// ToolFailure returns an error with the tool's own message if the result has isError set, and nil otherwise.
func ToolFailure(result rawjson.Value) error {
	if !result.Get("isError").True() {
		return nil
	}
	text := cmp.Or(TextOf(result), result.Get("structuredContent").Display(), "the tool failed, and gave no reason")
	return fault.Failed.Wrap(errors.New(text))
}

// TextOf returns the text blocks of a tool's result, joined.
func TextOf(result rawjson.Value) string {
	var lines []string
	for _, b := range blocksOf(result.Get("content"), contentBlock) {
		if b.isText() {
			lines = append(lines, b.text.Text())
		}
	}
	return strings.Join(lines, "\n")
}

// DataOf returns a result's structured content, or else its text if that is a JSON object or array, or else nil.
func DataOf(result rawjson.Value) rawjson.Value {
	if structured := result.Get("structuredContent"); structured.Present() {
		return structured
	}
	if text := strings.TrimSpace(TextOf(result)); strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") {
		data, _ := rawjson.Parse([]byte(text)) // Text that does not parse has no data.
		return data
	}
	return nil
}

// Resource prints the exact bytes of a resource.
func (p *Printer) Resource(ctx context.Context, result rawjson.Value) error {
	return p.limit(ctx, result, p.resource)
}

func (p *Printer) resource(ctx context.Context, result rawjson.Value) error {
	if p.Structured() {
		return p.Value(ctx, result)
	}
	toPipe := p.Path == "" && !IsTerminal(p.Out)
	printable := func(b block) bool { return b.text != nil || b.blob != nil && toPipe }
	return p.content(result, blocksOf(result.Get("contents"), resourceBlock), printable, func(out *Sink, b block) error { return b.write(out) })
}

// Prompt prints the text of a prompt's messages, with their roles if there are several.
func (p *Printer) Prompt(ctx context.Context, result rawjson.Value) error {
	return p.limit(ctx, result, p.prompt)
}

func (p *Printer) prompt(ctx context.Context, result rawjson.Value) error {
	if p.Structured() {
		return p.Value(ctx, result)
	}
	blocks := blocksOf(result.Get("messages"), func(message rawjson.Value) block {
		b := contentBlock(message.Get("content"))
		b.role = message.Get("role").Text()
		return b
	})
	return p.content(result, blocks, func(b block) bool { return b.text != nil }, func(out *Sink, b block) error {
		if len(blocks) > 1 {
			out.string(b.role + ": ")
		}
		writeLine(out, b.text)
		return nil
	})
}

// SavesInFolder reports whether Path names a folder.
func (p *Printer) SavesInFolder() bool { return isFolder(p.Path) }

// content prints the printable blocks, and notes on stderr which blocks it left out. If there is exactly one binary block, it
// writes that block instead when the destination is a file, or when stdout is not a terminal and there is no other block.
func (p *Printer) content(result rawjson.Value, blocks []block, printable func(block) bool, write func(*Sink, block) error) error {
	if isFolder(p.Path) {
		return p.saveInFolder(result, blocks)
	}
	binary := slices.DeleteFunc(slices.Clone(blocks), func(b block) bool { return !b.isBinary() })
	switch toFile := p.Path != ""; {
	case len(binary) == 1 && (toFile || len(blocks) == 1 && !IsTerminal(p.Out)):
		printable, write = block.isBinary, func(out *Sink, b block) error { return b.write(out) }
	case toFile && len(blocks) > 0 && !slices.ContainsFunc(blocks, printable):
		return fault.Output.Errorf("the result has %d blocks and no text; write them to a folder with -o DIR/", len(blocks))
	}
	var leftOut []string
	err := p.writePayload(func(out *Sink) error {
		for _, b := range blocks {
			if !printable(b) {
				leftOut = append(leftOut, b.String())
			} else if err := write(out, b); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && leftOut != nil {
		p.NoteLeftOut(leftOut)
	}
	return err
}

// NoteLeftOut tells the user that some blocks were not printed, and how to get them.
func (p *Printer) NoteLeftOut(names []string) {
	if p.series != nil {
		if p.series.hasNotedBlocks {
			return
		}
		p.series.hasNotedBlocks = true
	}
	advice := "get every block with -o DIR/ or --json"
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, mcp.ResourceLink) }) {
		advice = "see every block with --json, or save the linked resources with call's --follow-links -o DIR/"
	}
	p.Notef("left out %s; %s", truncate(strings.Join(names, ", "), 300), advice)
}

// AnyResult prints the result of any method, as the command for that method would.
func (p *Printer) AnyResult(ctx context.Context, result rawjson.Value) error {
	switch {
	case result.Get("content") != nil, result.Get("structuredContent") != nil, result.Get("isError") != nil:
		return p.ToolResult(ctx, result)
	case result.Get("contents") != nil:
		return p.Resource(ctx, result)
	case result.Get("messages") != nil:
		return p.Prompt(ctx, result)
	default:
		return p.Result(ctx, result)
	}
}

// Result is like Value, but applies MaxOutput. Use it for a server's result.
func (p *Printer) Result(ctx context.Context, result rawjson.Value) error {
	return p.limit(ctx, result, p.Value)
}

// Unfinished prints the result of a call that ran, although a later step such as following its links failed. The file at Path
// is left unchanged. It returns failure.
func (p *Printer) Unfinished(ctx context.Context, result rawjson.Value, failure error) error {
	p.Check = func() error { return failure }
	_ = p.ToolResult(ctx, result) // The first failure is the one to report.
	return failure
}
