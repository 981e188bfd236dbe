package client

import (
	"context"
	"fmt"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file implements --follow-links.

const (
	maxLinks = 1000
	// maxLinkedMessages limits the total size of one result's linked resources, as a multiple of the maximum message size.
	maxLinkedMessages = 4
)

// followLinks replaces each resource_link with the resource's contents. If a link cannot be read, it returns the original result along with the
// error, because the call itself has run.
func (c *Client) followLinks(ctx context.Context, result rawjson.Value) (rawjson.Value, error) {
	isLink := func(block rawjson.Value) bool { return block.Get("type").Is(mcp.ResourceLink) }
	total := len(slices.Collect(result.Get("content").Filtered(isLink).Elements()))
	if total == 0 {
		return result, nil
	}
	if total > maxLinks {
		return result, fault.Output.Errorf("the result has %d links, and --follow-links reads up to %d; read those that you need with mcpq batch", total, maxLinks)
	}
	var blocks []rawjson.Value
	done, room := 0, maxLinkedMessages*c.MaxMessage
	for block := range result.Get("content").Elements() {
		if !isLink(block) {
			blocks = append(blocks, block)
			continue
		}
		c.opts.Streams.Status(fmt.Sprintf("%d of %d links read", done, total))
		params := rawjson.NewObject().With("uri", block.Get("uri"))
		resource, err := c.Retrying(ctx, mcp.ReadResource, nil, func() (rawjson.Value, error) { return c.Get(ctx, mcp.ReadResource, params) })
		if done, room = done+1, room-len(resource); room < 0 {
			err = fault.Output.Errorf("the linked resources are larger than %s together; raise --max-message", units.FormatSize(maxLinkedMessages*c.MaxMessage))
		}
		if err != nil {
			return result, fmt.Errorf("cannot read the link %s: %w", block.Get("uri").Text(), err)
		}
		for contents := range resource.Get("contents").Elements() {
			contents = contents.WithDefault("mimeType", block.Get("mimeType"))
			blocks = append(blocks, rawjson.NewObject().WithText("type", "resource").With("resource", contents).WithPath(block, mcp.Meta, mcp.MetaLink))
		}
	}
	return result.With("content", rawjson.ArrayOf(blocks...)), nil
}
