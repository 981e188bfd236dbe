package output

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A block is one piece of a result: a content block or a resource's contents.
type block struct {
	raw        rawjson.Value
	kind       string
	mediaType  string
	role       string // Only a prompt's blocks have one.
	text, blob rawjson.Value
	// link is the resource_link that was followed to get this block.
	link rawjson.Value
}

func contentBlock(raw rawjson.Value) block {
	b := block{raw: raw, kind: raw.Get("type").Text(), mediaType: raw.Get("mimeType").Text()}
	switch b.kind {
	case "text":
		b.text = stringOrNil(raw.Get("text"))
	case "image", "audio":
		b.blob = stringOrNil(raw.Get("data"))
	case "resource":
		b = resourceBlock(raw.Get("resource"))
		b.link = raw.Get(mcp.Meta, mcp.MetaLink)
	}
	return b
}

func resourceBlock(raw rawjson.Value) block {
	return block{
		raw: raw, kind: "resource", mediaType: raw.Get("mimeType").Text(),
		text: stringOrNil(raw.Get("text")), blob: stringOrNil(raw.Get("blob")),
	}
}

func stringOrNil(value rawjson.Value) rawjson.Value {
	if value.Kind() != rawjson.String {
		return nil
	}
	return value
}

func blocksOf(list rawjson.Value, read func(rawjson.Value) block) []block {
	var blocks []block
	for raw := range list.Elements() {
		blocks = append(blocks, read(raw))
	}
	return blocks
}

func (b block) isText() bool   { return b.kind == "text" && b.text != nil }
func (b block) isBinary() bool { return b.blob != nil && b.text == nil }

func (b block) String() string {
	details := strings.TrimSpace(b.raw.Get("uri").Text() + " " + b.mediaType)
	if details == "" {
		return cmp.Or(b.kind, "unknown content")
	}
	return fmt.Sprintf("%s (%s)", b.kind, details)
}

// write writes the block's own bytes, or its JSON if it has none.
func (b block) write(out *Sink) error {
	switch {
	case b.text != nil:
		out.text(b.text)
	case b.blob != nil:
		return decodeBase64(out, b.blob)
	default:
		out.json(b.raw, false)
	}
	return nil
}

// decodeBase64 writes a decoded blob to out. It validates the whole blob first, so that bad data causes no partial output.
func decodeBase64(out io.Writer, quoted rawjson.Value) error {
	encoded := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(encoded, '\\') >= 0 {
		encoded = []byte(quoted.Text())
	}
	decoder := func() io.Reader {
		return base64.NewDecoder(base64.RawStdEncoding, bytes.NewReader(bytes.TrimRight(encoded, "=\r\n")))
	}
	if _, err := io.Copy(io.Discard, decoder()); err != nil {
		return fault.Protocol.Errorf("the server's binary content is not base64 (%w); see it with --json", err)
	}
	_, err := io.Copy(out, decoder())
	return err
}

// endsWithNewline reports whether a JSON string ends with a newline, without decoding the string.
func endsWithNewline(quoted rawjson.Value) bool {
	for _, ending := range []string{`\n"`, `\u000a"`, `\u000A"`} {
		if rest, ok := bytes.CutSuffix(quoted, []byte(ending)); ok {
			return (len(rest)-len(bytes.TrimRight(rest, `\`)))%2 == 0
		}
	}
	return false
}

func writeLine(out *Sink, quoted rawjson.Value) {
	if out.text(quoted); !endsWithNewline(quoted) {
		out.string("\n")
	}
}
