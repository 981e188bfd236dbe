package local

import (
	"context"
	"errors"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// ErrNotFound is what a Read returns for a resource that is not there.
var ErrNotFound = errors.New("resource not found")

func readResource(ctx context.Context, r request) (rawjson.Value, error) {
	uri := r.Params.Get("uri").Text()
	about, data, err := r.catalog.read(ctx, uri)
	if errors.Is(err, ErrNotFound) {
		return nil, invalid("resource not found").WithData(rawjson.NewObject().WithText("uri", uri))
	}
	if err != nil {
		return nil, internal(err)
	}
	return rawjson.NewObject().With("contents", rawjson.ArrayOf(contents(uri, about.MIMEType, data))), nil
}

func (c *Catalog) read(ctx context.Context, uri string) (About, []byte, error) {
	for _, resource := range c.Resources {
		if resource.URI == uri {
			data, err := resource.Read(ctx)
			return resource.About, data, err
		}
	}
	if about, data, found := c.skillFile(uri); found {
		return about, data, nil
	}
	for _, template := range c.Templates {
		if given := template.match(uri); given != nil {
			arguments, err := checkArguments(template.Arguments, given)
			if err != nil {
				return About{}, nil, err
			}
			data, err := template.Read(ctx, arguments)
			return template.About, data, err
		}
	}
	return About{}, nil, ErrNotFound
}

func (t Template) match(uri string) rawjson.Value {
	const maxURI = 8 << 10
	if len(uri) > maxURI {
		return nil
	}
	values := t.Pattern.Match(uri)
	if values == nil {
		return nil
	}
	given := rawjson.NewObject()
	for _, name := range t.Pattern.Varnames() {
		if value := values.Get(name); value.Valid() {
			given = given.WithText(name, strings.Join(value.V, ","))
		}
	}
	return given
}

func getPrompt(ctx context.Context, r request) (rawjson.Value, error) {
	prompt, err := r.catalog.prompt(r.Params.Get("name").Text())
	if err != nil {
		return nil, err
	}
	arguments, err := checkArguments(prompt.Arguments, r.Params.Get("arguments"))
	if err != nil {
		return nil, err
	}
	messages, err := prompt.Get(ctx, arguments)
	return rawjson.NewObject().With("messages", messages), internal(err)
}

func (c *Catalog) prompt(name string) (Prompt, error) {
	if i := slices.IndexFunc(c.Prompts, func(p Prompt) bool { return p.Name == name }); i >= 0 {
		return c.Prompts[i], nil
	}
	return Prompt{}, invalid("unknown prompt %q", name)
}

// checkArguments validates the given arguments, fills in defaults, and drops any that are not declared.
func checkArguments(declared []Argument, given rawjson.Value) (rawjson.Value, error) {
	checked := rawjson.NewObject()
	for _, a := range declared {
		value := given.Get(a.Name)
		if !value.Present() && a.Default != "" {
			value = rawjson.Quote(a.Default)
		}
		switch {
		case !value.Present() && a.Required:
			return nil, invalid("missing required argument %q", a.Name)
		case !value.Present():
		case a.Choices != nil && !slices.Contains(a.Choices, value.Display()):
			return nil, invalid("argument %q must be one of: %s", a.Name, strings.Join(a.Choices, ", "))
		default:
			checked = checked.WithText(a.Name, value.Display())
		}
	}
	return checked, nil
}

func complete(r request) (rawjson.Value, error) {
	const maxValues = 100
	arguments, err := r.catalog.argumentsOf(r.Params.Get("ref"))
	if err != nil {
		return nil, err
	}
	name, typed := r.Params.Get("argument", "name").Text(), r.Params.Get("argument", "value").Text()
	var values []string
	if i := slices.IndexFunc(arguments, func(a Argument) bool { return a.Name == name }); i >= 0 {
		values = slices.DeleteFunc(slices.Clone(arguments[i].Choices), func(c string) bool { return !strings.HasPrefix(c, typed) })
	}
	return rawjson.NewObject().With("completion", rawjson.Of(struct {
		Values  []string `json:"values"`
		Total   int      `json:"total"`
		HasMore bool     `json:"hasMore"`
	}{values[:min(len(values), maxValues)], len(values), len(values) > maxValues})), nil
}

func (c *Catalog) argumentsOf(ref rawjson.Value) ([]Argument, error) {
	if ref.Get("type").Is("ref/prompt") {
		prompt, err := c.prompt(ref.Get("name").Text())
		return prompt.Arguments, err
	}
	for _, template := range c.Templates {
		if ref.Get("uri").Is(template.URITemplate) {
			return template.Arguments, nil
		}
	}
	return nil, invalid("unknown reference %s", ref)
}
