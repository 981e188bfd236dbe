package client

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/skill"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// FindSkill returns the entry of a skill, by its name or its URI. It reads none of its files.
func (c *Client) FindSkill(ctx context.Context, word string) (skill.Entry, error) {
	if !c.Has(mcp.Skills()) {
		return skill.Entry{}, c.lacks(mcp.Skills())
	}
	find := c.skillNamed
	if strings.Contains(word, ":") {
		find = c.skillAt
	}
	value, err := find(ctx, word)
	if err != nil {
		return skill.Entry{}, err
	}
	entry, err := skill.ParseEntry(value)
	if err != nil {
		return entry, fault.Protocol.Errorf("the skill %q is refused: %w", word, err)
	}
	return entry, nil
}

func (c *Client) skillAt(ctx context.Context, uri string) (rawjson.Value, error) {
	uri = skill.RootOf(strings.TrimSuffix(uri, "/")) + "/" + skill.MainFile
	result, err := c.Get(ctx, mcp.GetSkill, rawjson.NewObject().WithText("uri", uri))
	if given := result.Get("skill", "uri"); err == nil && !given.Is(uri) {
		err = fault.Protocol.Errorf("the server was asked for %s, and gave the skill %q", uri, given.Text())
	}
	return result.Get("skill"), err
}

func (c *Client) skillNamed(ctx context.Context, name string) (found rawjson.Value, err error) {
	entries, err := c.List(ctx, mcp.Skills())
	var names, uris []string
	for _, entry := range entries {
		if names = append(names, entry.Get("frontmatter", "name").Text()); entry.Get("frontmatter", "name").Is(name) {
			found, uris = entry, append(uris, entry.Get("uri").Text())
		}
	}
	switch {
	case err != nil || len(uris) == 1:
		return found, err
	case uris == nil:
		return nil, fault.Usage.Errorf("unknown skill %q%s", name, cmp.Or(suggest.Hint(name, names), `; "mcpq list SERVER skills" shows them`))
	default:
		return nil, fault.Usage.Errorf("more than one skill is called %q; ask for %s", name, strings.Join(uris, " or "))
	}
}

// ReadSkillFile reads and verifies one of a skill's files. It returns the file both as a resource's contents and as bytes.
func (c *Client) ReadSkillFile(ctx context.Context, entry skill.Entry, uri string) (contents rawjson.Value, data []byte, err error) {
	result, err := c.Get(ctx, mcp.ReadResource, rawjson.NewObject().WithText("uri", uri))
	if err != nil {
		return nil, nil, err
	}
	all := slices.Collect(result.Get("contents").Elements())
	if len(all) != 1 {
		all = slices.DeleteFunc(all, func(one rawjson.Value) bool { return !one.Get("uri").Is(uri) })
	}
	switch {
	case len(all) != 1:
		return nil, nil, fault.Protocol.Errorf("the server did not give the contents of %s", uri)
	case all[0].Get("text").Kind() == rawjson.String:
		contents, data = all[0].Without("blob"), []byte(all[0].Get("text").Text())
	default:
		contents = all[0].Without("text")
		data, err = base64.StdEncoding.DecodeString(contents.Get("blob").Text())
	}
	if err = cmp.Or(err, entry.Verify(uri, data)); err != nil {
		return nil, nil, fault.Protocol.Errorf("%s is refused: %w", uri, err)
	}
	return contents, data, nil
}

// FetchSkill reads all of a skill's files. It fails at the first file that does not match the skill's entry.
func (c *Client) FetchSkill(ctx context.Context, entry skill.Entry) (*skill.Folder, error) {
	if entry.Files == nil {
		return nil, fault.Usage.Errorf("the server makes this skill on demand, so its files cannot be verified; leave out -o to print its %s", skill.MainFile)
	}
	_, err := entry.Paths()
	if err != nil {
		return nil, fault.Protocol.Errorf("the skill %q is refused: %w", entry.Name(), err)
	}
	folder := &skill.Folder{Entry: entry, Contents: map[string][]byte{}}
	for _, file := range entry.Files {
		if _, folder.Contents[file.URI], err = c.ReadSkillFile(ctx, entry, file.URI); err != nil {
			return nil, err
		}
	}
	return folder, nil
}
