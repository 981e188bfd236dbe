package published

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file reads a registry's server.json, and picks one of the packages or remotes that it lists.

type serverJSON struct {
	Name, Version, Status string
	VersionDetail         struct{ Version string }
	Packages              []serverPackage
	Remotes               []transport
}

type transport struct {
	Type, TransportType, URL string
	Headers                  []argument
	Variables                map[string]argument
}

// An argument is any value in a server.json that the user may fill in: a command-line argument, an environment
// variable, a header, or a placeholder inside one of those.
type argument struct {
	Type, Name, ValueHint, Description, Format string
	Value, Default                             rawjson.Value
	IsRequired, IsSecret, IsRepeated           bool
	Choices                                    []string
	Variables                                  map[string]argument
}

func isServerJSON(document rawjson.Value) bool {
	server := serverOf(document)
	return server.Get("name").Kind() == rawjson.String &&
		(server.Get("packages") != nil || server.Get("remotes") != nil || strings.Contains(server.Get("$schema").Text(), "server.schema"))
}

// serverOf unwraps the server.json from a registry's response. A bare server.json is returned unchanged.
func serverOf(document rawjson.Value) rawjson.Value { return document.Get("server").Or(document) }

// withoutUnderscores removes the underscores from keys, so that the snake_case keys of older files match the struct fields
// (decoding ignores case). isByName is set for a "variables" object, whose keys are variable names and stay unchanged.
func withoutUnderscores(value rawjson.Value, isByName bool) rawjson.Value {
	if value.Kind() == rawjson.Array {
		return value.MapElements(func(_ int, element rawjson.Value) rawjson.Value { return withoutUnderscores(element, false) })
	}
	if value.Kind() != rawjson.Object {
		return value
	}
	members := map[string]rawjson.Value{}
	for key, member := range value.Members() {
		if name := key.Text(); isByName {
			members[name] = withoutUnderscores(member, false)
		} else if name != "_meta" {
			members[strings.ReplaceAll(name, "_", "")] = withoutUnderscores(member, name == "variables")
		}
	}
	return rawjson.Of(members)
}

func (r *Reader) fromServerJSON(ctx context.Context, origin string, document rawjson.Value) (s config.Settings, err error) {
	const deepest = 32
	if document.Depth() > deepest {
		return s, fmt.Errorf("%s is nested more than %d deep", origin, deepest)
	}
	var server serverJSON
	if err := json.Unmarshal(withoutUnderscores(serverOf(document), false), &server); err != nil {
		return s, fmt.Errorf("%s is not a valid server.json: %w", origin, err)
	}
	switch cmp.Or(document.Get("_meta", "io.modelcontextprotocol.registry/official", "status").Text(), server.Status) {
	case "deleted":
		return s, fmt.Errorf("%s has been deleted from the registry, which is what happens to harmful servers; it is not added", origin)
	case "deprecated":
		r.notef("warning: %s is deprecated", origin)
	}
	r.hasChosen = true
	chosen, remote, err := r.choose(server)
	switch {
	case err != nil:
		return s, fmt.Errorf("%s %w", origin, err)
	case remote != nil:
		s.Connection = r.connection(*remote, remote.Variables)
		return s, nil
	default:
		return r.fromPackage(ctx, *chosen, cmp.Or(server.Version, server.VersionDetail.Version))
	}
}

// choose picks a package or a remote.
// It prefers the first stdio package, then any other package, then a Streamable HTTP remote, and last an SSE remote.
func (r *Reader) choose(server serverJSON) (chosen *serverPackage, remote *transport, err error) {
	var ways []string
	for i, p := range server.Packages {
		ways = append(ways, "--package "+p.kind()+" ("+p.identifier()+")")
		isWanted := !r.Remote && (r.Package == "" && p.isSupported() || r.Package == p.kind() || r.Package == p.identifier())
		if isWanted && (chosen == nil || chosen.Transport.URL != "" && p.Transport.URL == "") {
			chosen = &server.Packages[i]
		}
	}
	for i, t := range server.Remotes {
		ways = append(ways, "--remote ("+t.URL+")")
		if chosen == nil && r.Package == "" && (remote == nil || remote.isSSE() && !t.isSSE()) {
			remote = &server.Remotes[i]
		}
	}
	switch all := Visible(strings.Join(ways, ", ")); {
	case ways == nil:
		return nil, nil, errors.New("has no package and no remote")
	case chosen == nil && remote == nil:
		return nil, nil, fmt.Errorf("has no such package or remote that mcpq can use; it has: %s", all)
	case len(ways) == 1:
	case chosen != nil:
		r.notef("took the %s package %s; the choices are: %s", chosen.kind(), chosen.identifier(), all)
	default:
		r.notef("took the remote %s; the choices are: %s", remote.URL, all)
	}
	return chosen, remote, nil
}

func (t transport) isSSE() bool { return cmp.Or(t.Type, t.TransportType) == "sse" }

// connection fills in a transport's URL and headers. Every variable in the URL is required.
func (r *Reader) connection(t transport, variables map[string]argument) (c config.Connection) {
	c.URL = strings.Join(r.values(argument{Value: rawjson.Quote(t.URL), Variables: variables, IsRequired: true}, ""), "")
	for _, header := range t.Headers {
		if !mcp.IsToken(header.Name) {
			r.Inputs.fail(fmt.Errorf("%q cannot be the name of a header", header.Name))
		}
		for _, value := range r.values(header, header.Name) {
			c.Headers = append(c.Headers, header.Name+": "+value)
		}
	}
	return c
}

// values returns an argument's values, in the syntax of a config entry. It returns nil for an optional argument that has no value.
func (r *Reader) values(a argument, name string) []string {
	if !a.Value.Present() {
		return r.Inputs.get(a.input(name))
	}
	braces := regexp.MustCompile(`\{([^{}]+)\}`)
	template, count, given := a.Value.Display(), 1, map[string][]string{}
	for _, match := range braces.FindAllStringSubmatch(template, -1) {
		variable, isDeclared := a.Variables[match[1]]
		if isImplied := a.IsSecret && isVariableName(match[1]) && !strings.Contains(template, "$"+match[0]); !isDeclared && !isImplied {
			continue // Many files leave the key in "Bearer {api_key}" undeclared. Any other braces are text.
		}
		variable.IsRequired, variable.IsRepeated = variable.IsRequired || a.IsRequired, a.IsRepeated
		variable.IsSecret, variable.Description = variable.IsSecret || a.IsSecret, cmp.Or(variable.Description, a.Description)
		variable.Variables = nil
		given[match[1]] = r.values(variable, match[1])
		count = max(count, len(given[match[1]]))
	}
	for name, values := range given {
		if len(values) == 0 {
			return nil
		} else if len(values) != 1 && len(values) != count {
			r.Inputs.fail(fmt.Errorf("the input %s has %d values, and another in %q has %d", name, len(values), template, count))
		}
	}
	filled := make([]string, count)
	for i := range filled {
		filled[i] = config.Substitute(template, braces, func(match []string) string {
			if values := given[match[1]]; values != nil {
				return values[min(i, len(values)-1)]
			}
			return match[0]
		})
	}
	return filled
}

func (a argument) input(name string) Input {
	input := Input{
		Name: name, Description: a.Description, Choices: a.Choices, Format: Format(a.Format),
		IsRequired: a.IsRequired, IsSecret: a.IsSecret, IsRepeated: a.IsRepeated,
	}
	if text := a.Default.Or(nil).Display(); text != "" {
		input.Default = []string{config.Literal(text)}
	}
	return input
}
