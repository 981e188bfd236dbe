package group

// This file serves the requests that name a resource.

import (
	"context"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/base/wait"
	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// locate returns the members in scope that may own a client's URI, and the URI as those members know it.
func (c *connection) locate(ctx context.Context, x relay.Exchange, uri string) (candidates []*member, own string) {
	if label, own, isQualified := links.Unqualify(uri); isQualified {
		if m := c.labelled(label); m != nil {
			return admitted(ctx, x, m), own
		}
		return nil, uri
	}
	if m := c.labelled(c.uriOwners.owner(uri)); m != nil {
		// Another member may have begun to list the URI since this one linked to it.
		if listers := c.currentClaims().claimants(uri); listers != nil && !slices.Contains(listers, m) {
			return admitted(ctx, x, append(slices.Clip(listers), m)...), uri
		}
		return admitted(ctx, x, m), uri
	}
	if c.hasUnknownResources(x) {
		x.MarkSent()
		_, _ = c.gather(ctx, x, mcp.Resources()) // The request that follows notices if ctx has ended.
		_, _ = c.gather(ctx, x, mcp.Templates())
	}
	if candidates = c.currentClaims().claimants(uri); candidates != nil {
		return admitted(ctx, x, candidates...), uri
	}
	return slices.DeleteFunc(slices.Clone(c.membersFor(x)), func(m *member) bool {
		known := m.known(mcp.Resources())
		return known == nil || !known.Capabilities.Get("resources").Present()
	}), uri
}

// hasUnknownResources reports whether any member's resources or templates are unknown and still worth waiting
// for. Such a member might own any URI.
func (c *connection) hasUnknownResources(x relay.Exchange) bool {
	return slices.ContainsFunc(c.membersFor(x), func(m *member) bool { return m.isAwaited(mcp.Resources()) || m.isAwaited(mcp.Templates()) })
}

func (c *connection) read(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	uri := x.Request.Params.Get("uri").Text()
	candidates, own := c.locate(ctx, x, uri)
	if len(candidates) != 1 {
		return c.readFromAny(ctx, x, candidates)
	}
	if access.NotesOf(ctx).Member(candidates[0].Name); own == uri {
		return c.forward(ctx, x, candidates[0], x.Request.Params)
	}
	answer, err := c.forward(ctx, x, candidates[0], x.Request.Params.WithText("uri", own))
	if err != nil || answer.Result == nil {
		return answer, err
	}
	qualified := func(contents rawjson.Value) rawjson.Value { return links.At(contents, candidates[0].qualify, "uri") }
	return answer.WithResult(links.EditEach(answer.Result, "contents", qualified)), nil
}

// readFromAny reads a resource from every candidate, and succeeds only if exactly one has it. The first to
// answer might not be the one that the client meant.
func (c *connection) readFromAny(ctx context.Context, x relay.Exchange, candidates []*member) (*jsonrpc.Message, error) {
	x.MarkSent()
	related := wait.NewOutlet(x.Related)
	x.Related, x.Sent = func(m *jsonrpc.Message) { related.Send(m) }, nil
	answers := make([]*jsonrpc.Message, len(candidates))
	var all sync.WaitGroup
	for i, m := range candidates {
		all.Go(func() { answers[i] = c.tryToRead(ctx, x, m) })
	}
	all.Wait()
	uri, found := x.Request.Params.Get("uri").Text(), -1
	var spellings []string
	for i, answer := range answers {
		if answer != nil {
			found, spellings = i, append(spellings, candidates[i].qualify(uri))
		}
	}
	switch len(spellings) {
	case 0:
		return refuse(x, notFound(x.Request, uri))
	case 1:
		c.uriOwners.claim(uri, candidates[found].label)
		access.NotesOf(ctx).Member(candidates[found].Name)
		return answers[found], nil
	default:
		return refuse(x, errAmbiguous(uri, spellings))
	}
}

func errAmbiguous(uri string, spellings []string) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "more than one member has %s; ask for %s", uri, strings.Join(spellings, " or "))
}

// tryToRead returns nil if the member does not have the resource, or does not start in time.
func (c *connection) tryToRead(ctx context.Context, x relay.Exchange, m *member) *jsonrpc.Message {
	starting, cancel := context.WithTimeout(ctx, m.listWait())
	defer cancel()
	if _, err := m.connect(starting, false); err != nil {
		m.warn(m.wrapError(err).Error())
		return nil
	}
	answer, err := c.forward(ctx, x, m, x.Request.Params)
	if err != nil || answer.Error != nil || answer.Result.Get("contents").Compact().Display() == "[]" {
		return nil
	}
	return answer
}

func notFound(request *jsonrpc.Message, uri string) error {
	return mcp.UnknownResource(request, "no member has the resource", uri)
}

// owner returns the one member that has a resource. If the lists do not settle that, it reads the resource to find out.
func (c *connection) owner(ctx context.Context, x relay.Exchange, uri string) (m *member, own string, err error) {
	candidates, own := c.locate(ctx, x, uri)
	if len(candidates) != 1 {
		if _, err := relay.SideRequest(ctx, c, x, mcp.ReadResource, rawjson.NewObject().WithText("uri", uri)); err != nil {
			return nil, "", err
		}
		candidates, own = c.locate(ctx, x, uri)
	}
	if len(candidates) != 1 {
		return nil, "", notFound(x.Request, uri)
	}
	access.NotesOf(ctx).Member(candidates[0].Name)
	return candidates[0], own, nil
}

// forwardByURI serves a request whose params have a URI or a template at a path.
func (c *connection) forwardByURI(ctx context.Context, x relay.Exchange, path ...string) (*jsonrpc.Message, error) {
	m, own, err := c.owner(ctx, x, x.Request.Params.Get(path...).Text())
	if err != nil {
		return refuse(x, err)
	}
	return c.forward(ctx, x, m, x.Request.Params.WithPath(rawjson.Quote(own), path...))
}
