package group

// This file serves the members' skills. Either all of a skill's URIs are qualified with the member's label, or none is.

import (
	"context"
	"slices"

	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/skill"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/links"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func rootOf(entry rawjson.Value) string { return skill.RootOf(entry.Get("uri").Text()) }

func filesOf(entries ...rawjson.Value) (uris []string) {
	for _, entry := range entries {
		uris = append(uris, entry.Get("uri").Text())
		for file := range entry.Get("resources").Elements() {
			uris = append(uris, file.Get("uri").Text())
		}
	}
	return uris
}

func (m *member) qualifyItem(item rawjson.Value) rawjson.Value {
	return links.At(item, m.qualify, "uri")
}

func (m *member) qualifySkill(entry rawjson.Value) rawjson.Value {
	return links.EditEach(m.qualifyItem(entry), "resources", m.qualifyItem)
}

func (c *connection) listSkills(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	parts, err := gatherLive(ctx, x, c.membersFor(x), mcp.Skills())
	if err != nil {
		return nil, err
	}
	owners := map[string]int{}
	for _, p := range parts {
		for _, entry := range p.listing.Items {
			owners[rootOf(entry)]++
		}
	}
	var entries []rawjson.Value
	for _, p := range parts {
		for _, entry := range p.listing.Items {
			if owners[rootOf(entry)] > 1 || !c.claimAll(p.member, filesOf(entry)) {
				entry = p.qualifySkill(entry)
			}
			entries = append(entries, entry)
		}
	}
	return c.page(x, mcp.Skills(), entries)
}

// claimAll tries to register m as the owner of each URI. It reports whether all of them can be offered without being qualified.
func (c *connection) claimAll(m *member, uris []string) bool {
	return !slices.ContainsFunc(uris, func(uri string) bool { return c.public(m, uri) != uri || !c.uriOwners.claim(uri, m.label) })
}

// serveSkill serves a request for a skill's entry, or for what is in one of its folders.
func (c *connection) serveSkill(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	uri := x.Request.Params.Get("uri").Text()
	candidates, own, err := c.skillOwners(ctx, x, uri)
	var answer *jsonrpc.Message
	for _, p := range candidates {
		if answer, err = c.askOfSkill(ctx, x, p, own); err != nil || answer.Result == nil {
			continue
		}
		access.NotesOf(ctx).Member(p.Name)
		if own != uri {
			answer = answer.WithResult(links.EditEach(links.EditMember(answer.Result, "skill", p.qualifySkill), "resources", p.qualifyItem))
		}
		break
	}
	if answer == nil && err == nil {
		return refuse(x, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "no member has a skill at %s", uri))
	}
	return answer, err
}

// skillOwners returns the member that lists the skill containing a URI. If none does, it returns every member
// with skills, since a skill need not be listed.
func (c *connection) skillOwners(ctx context.Context, x relay.Exchange, uri string) (candidates []part, own string, err error) {
	if label, own, isQualified := links.Unqualify(uri); isQualified {
		named := slices.DeleteFunc(slices.Clone(c.membersFor(x)), func(m *member) bool { return m.label != label })
		candidates, err = gatherLive(ctx, x, named, mcp.Skills())
		return candidates, own, err
	}
	parts, err := gatherLive(ctx, x, c.membersFor(x), mcp.Skills())
	var spellings []string
	for _, p := range parts {
		if slices.ContainsFunc(p.listing.Items, func(entry rawjson.Value) bool { return skill.Contains(rootOf(entry), uri) }) {
			candidates, spellings = append(candidates, p), append(spellings, p.qualify(uri))
		}
	}
	switch len(candidates) {
	case 0:
		return parts, uri, err
	case 1:
		return candidates, uri, err
	default:
		return nil, "", errAmbiguous(uri, spellings)
	}
}

// askOfSkill forwards a skill request to a member. If the member cannot read directories, the group builds the
// directory listing from the files that the member lists.
func (c *connection) askOfSkill(ctx context.Context, x relay.Exchange, p part, uri string) (*jsonrpc.Message, error) {
	if x.Request.Method == mcp.GetSkill || p.listing.Capabilities.Get("extensions", mcp.SkillsExtension, "directoryRead").True() {
		return c.forward(ctx, x, p.member, x.Request.Params.WithText("uri", uri))
	}
	if children := skill.Children(uri, filesOf(p.listing.Items...)); children != nil {
		return c.page(x, mcp.Directory(), children)
	}
	return refuse(x, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%q is not a folder of a skill", uri))
}
