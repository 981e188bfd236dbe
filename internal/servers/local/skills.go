package local

import (
	"context"
	"net/http"
	"path"

	"mcpq/internal/skill"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const markdown = "text/markdown"

// AddSkill adds a skill, and lists its main file as a resource. The skill's other files can be read, but are not listed, to keep the list short.
func (c *Catalog) AddSkill(folder *skill.Folder) {
	c.skills = append(c.skills, folder)
	c.Resources = append(c.Resources, Resource{
		URI: folder.URI, About: About{Name: folder.Name(), Description: folder.Frontmatter.Get("description").Text(), MIMEType: markdown},
		Read: func(context.Context) ([]byte, error) { return folder.Contents[folder.URI], nil },
	})
}

func (c *Catalog) skillFile(uri string) (about About, data []byte, found bool) {
	for _, folder := range c.skills {
		if data, found = folder.Contents[uri]; found {
			if about.MIMEType = markdown; path.Ext(uri) != ".md" {
				about.MIMEType = http.DetectContentType(data)
			}
			break
		}
	}
	return about, data, found
}

func listSkills(r request) (rawjson.Value, error) {
	var entries []any
	for _, folder := range r.catalog.skills {
		entries = append(entries, folder.Entry)
	}
	return page(mcp.Skills(), entries, r.Params)
}

func getSkill(r request) (rawjson.Value, error) {
	uri := r.Params.Get("uri").Text()
	for _, folder := range r.catalog.skills {
		if folder.URI == uri {
			return rawjson.NewObject().With("skill", rawjson.Of(folder.Entry)), nil
		}
	}
	return nil, invalid("no skill has the URI %q", uri)
}

func readDirectory(r request) (rawjson.Value, error) {
	var files []string
	for _, folder := range r.catalog.skills {
		for _, file := range folder.Files {
			files = append(files, file.URI)
		}
	}
	uri := r.Params.Get("uri").Text()
	children := skill.Children(uri, files)
	if children == nil {
		return nil, invalid("%q is not a folder of a skill", uri)
	}
	return page(mcp.Directory(), pointers(children), r.Params)
}
