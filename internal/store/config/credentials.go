package config

// This file reads an entry's headers and login options, which each host spells in its own way.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

func (e Entry) headers(x *expander) (headers []string) {
	for name, value := range x.pairs("headers", ":", e.raw.Get("headers").Or(e.raw.Get("http_headers"))).Members() {
		headers = append(headers, name.Text()+": "+x.setting(value))
	}
	override := func(name, value string) {
		headers = slices.DeleteFunc(headers, func(header string) bool { return strings.HasPrefix(strings.ToLower(header), strings.ToLower(name)+":") })
		headers = append(headers, name+": "+value)
	}
	for name, variable := range e.raw.Get("env_http_headers").Members() {
		if value := x.variable(variable.Text(), new("")); strings.TrimSpace(value) != "" {
			override(name.Text(), value)
		}
	}
	if variable := e.raw.Get("bearer_token_env_var").Or(e.raw.Get("bearerTokenEnv")); variable.Present() {
		override("Authorization", "Bearer "+strings.TrimPrefix(x.variable(variable.Text(), nil), "Bearer "))
	} else if token := e.raw.Get("bearerToken"); token.Present() {
		override("Authorization", "Bearer "+x.text(token))
	}
	return headers
}

// headerCommand returns the entry's command for printing headers. It leaves variables for the shell to expand, so that a
// variable's value is never run as code.
func (e Entry) headerCommand(x *expander) HeaderCommand {
	line := e.raw.Get("headerCommand").Or(e.raw.Get("headersHelper")).Or(e.raw.Get("http_headers_helper"))
	if !line.Present() {
		return HeaderCommand{}
	}
	if line.Kind() != rawjson.String {
		x.fail(fmt.Errorf("its header command must be a string, not %s", line.Kind()))
	}
	return HeaderCommand{Line: line.Text(), Dir: e.project, Env: []string{
		"CLAUDE_CODE_MCP_SERVER_NAME=" + e.Name, "CLAUDE_PLUGIN_ROOT=" + x.lookUp("CLAUDE_PLUGIN_ROOT"),
	}}
}

// oauth returns the entry's login options, with each host's key names converted to mcpq's.
func (e Entry) oauth(x *expander) rawjson.Value {
	given := e.raw.Get("oauth").Or(e.raw.Get("auth"))
	if given.Kind() != rawjson.Object { // A string or a boolean only says that a login is needed.
		given = nil
	}
	given = given.WithDefault("scopes", given.Get("scope").Or(e.raw.Get("scopes"))).WithDefault("resource", e.raw.Get("oauth_resource"))
	given = given.Renamed("CLIENT_ID", "clientId").Renamed("client_id", "clientId").WithDefault("clientId", e.raw.Get("oauthClientId"))
	given = given.Renamed("CLIENT_SECRET", "clientSecret").Renamed("client_secret", "clientSecret")
	if address := e.redirectURI(given); address != "" {
		given = given.WithDefault("redirectUri", rawjson.Quote(address))
	}
	options := rawjson.NewObject()
	for name, value := range given.Members() {
		if name.Is("scopes") && value.Kind() == rawjson.String {
			value = rawjson.ArrayOf(value)
		}
		x.defersSecrets = name.Is("clientSecret")
		options = options.With(name.Text(), x.option(value))
		x.defersSecrets = false
	}
	return options
}

// redirectURI returns the OAuth redirect URI implied by Claude Code's or Codex's callback keys, or "" if there are none.
func (e Entry) redirectURI(oauth rawjson.Value) string {
	if port := oauth.Get("callbackPort"); port.Present() {
		return "http://localhost:" + port.Display() + "/callback"
	}
	address := oauth.Get("callback_url").Or(e.settings()["mcp_oauth_callback_url"]).Text()
	port := oauth.Get("callback_port").Or(e.settings()["mcp_oauth_callback_port"])
	if path, lacksPort := strings.CutPrefix(cmp.Or(address, "http://127.0.0.1/callback"), "http://127.0.0.1/"); lacksPort && port.Present() {
		return "http://127.0.0.1:" + port.Display() + "/" + path
	}
	return address
}

// option expands the variables in a string, or in each element of an array.
func (x *expander) option(value rawjson.Value) rawjson.Value {
	switch value.Kind() {
	case rawjson.String:
		return rawjson.Quote(x.text(value))
	case rawjson.Array:
		var elements []rawjson.Value
		for element := range value.Elements() {
			elements = append(elements, rawjson.Quote(x.text(element)))
		}
		return rawjson.ArrayOf(elements...)
	default:
		return value
	}
}
