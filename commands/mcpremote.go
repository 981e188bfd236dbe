package commands

// This file has the hidden flags that let serve-stdio accept a command line written for mcp-remote.

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"mcpq/auth"
	"mcpq/internal/base/units"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
)

type remoteOptions struct {
	host, bindHost, callbackPath             string
	ping                                     time.Duration
	keepAlive, deviceCode, clientCredentials bool
	clientInfo, clientMetadata               rawjson.Value
}

func withRemoteFlags(e *env, o *serveStdioOptions, flags []cli.Flag) []cli.Flag {
	transport := findFlag(flags, "--transport").(*cli.StringFlag)
	setTransport := transport.Action
	transport.Action = func(c *cli.Context, value string) error {
		known := map[string]string{"http-first": "auto", "sse-first": "auto", "http-only": "http", "sse-only": "sse"}
		return setTransport(c, cmp.Or(known[value], value))
	}
	r := &o.remote
	readJSON := func(value string) (rawjson.Value, error) { return readRemoteJSON(e, value) }
	return slices.Concat(flags, group("",
		text(&r.host, "host", ""),
		text(&r.callbackPath, "callback-path", ""),
		parsedInto(&r.clientInfo, "static-oauth-client-info", "", readJSON),
		parsedInto(&r.clientMetadata, "static-oauth-client-metadata", "", readJSON),
		repeated(&o.Rule.DenyTools, "ignore-tool", ""),
		duration(&o.loginTimeout, "auth-timeout", ""),
		toggle(&o.verbose, "debug", ""),
		toggle(&e.streams.Quiet, "silent", ""),
		toggle(&o.Login.NoResource, "disable-resource-parameter", ""),
		toggle(&r.deviceCode, "device-code", ""),
		toggle(&r.clientCredentials, "client-credentials", ""),
		toggle(&r.keepAlive, "keep-alive", ""),
		duration(&r.ping, "ping-interval", ""),
		toggle(&o.Network.IPv4Only, "ipv4", ""),
		toggle(&o.Network.NoCookies, "disable-cookies", ""),
		duration(&o.Network.HeadersTimeout, "headers-timeout", ""),
		toggle(new(bool), "enable-proxy", ""), // mcpq always uses the configured HTTP proxy.
		parsed("body-timeout", "", refuseBodyTimeout),
		parsed("auth-success-url", "", func(string) error { return errors.New("not supported; mcpq shows its own result page") }),
		toggle(new(bool), "use-id-token", ""),
		duration(&o.HeaderCommand.Timeout, "header-command-timeout", ""),
		toggle(&o.Network.NoOAuth, "no-oauth", ""),
		text(&o.Login.Issuer, "authorization-server", ""),
		parsedInto(&r.bindHost, "bind-host", "", parseBindHost),
		toggle(new(bool), "skip-issuer-metadata-validation", ""),
	))
}

func parseBindHost(value string) (string, error) {
	if host := strings.Trim(value, "[]"); host == "" || weburl.IsLoopback(host) {
		return host, nil
	}
	return "", errors.New("only a loopback address is supported, since anybody who reaches the port can send it a login; " +
		`in a container, run "mcpq login URL --no-browser" first, or use --device-code`)
}

func refuseBodyTimeout(value string) error {
	if d, err := units.ParseDuration(value); err != nil || d != 0 {
		return errors.New("only 0 is supported: mcpq never closes a quiet stream; leave the flag out, or see --timeout")
	}
	return nil
}

// readRemoteJSON reads a JSON object, given inline or as @FILE, and expands ${VAR} in its top-level strings.
func readRemoteJSON(e *env, value string) (rawjson.Value, error) {
	source := argumentSource(e, 0)
	source.Stdin = strings.NewReader("") // The real stdin carries the host's messages.
	object, err := source.Object(value)
	for name, member := range object.Members() {
		if member.Kind() == rawjson.String && err == nil {
			var expanded string
			expanded, err = config.Expand(member.Text(), e.vault)
			object = object.WithText(name.Text(), expanded)
		}
	}
	return object, err
}

// applyRemote sets mcpq's own options from the mcp-remote flags, and from the callback port that may follow SERVER.
func applyRemote(e *env, o *serveStdioOptions, words []string) error {
	r, login, port := &o.remote, &o.Login, cmp.Or(words...)
	if _, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16); err != nil {
		return e.line.expect(words, 0, 0)
	}
	if e.line.has("use-id-token") {
		return e.line.usageErrorf("--use-id-token: not supported; MCP servers take access tokens")
	}
	if e.line.has("skip-issuer-metadata-validation") {
		return e.line.usageErrorf("--skip-issuer-metadata-validation: not supported, since one provider could then pass for another; " +
			"name the provider that you expect with --authorization-server URL")
	}
	if o.Network.NoOAuth && (r.deviceCode || r.clientCredentials || r.clientInfo != nil || login.Issuer != "") {
		return e.line.usageErrorf("--no-oauth contradicts the flags for a login; leave out one or the other")
	}
	if registered := r.clientInfo.Get("redirect_uris").Strings(); port == "" && registered != nil {
		login.RedirectURI = cmp.Or(login.RedirectURI, registered[0])
	}
	if port != "" || r.host+r.bindHost != "" || r.callbackPath != "" || r.clientInfo != nil {
		address := net.JoinHostPort(cmp.Or(strings.Trim(r.host, "[]"), r.bindHost, "localhost"), cmp.Or(port, "0"))
		login.RedirectURI = cmp.Or(login.RedirectURI, "http://"+address+cmp.Or(r.callbackPath, "/oauth/callback"))
	}
	login.ClientID = cmp.Or(login.ClientID, r.clientInfo.Get("client_id").Text())
	login.ClientSecret, login.ClientMetadata = r.clientInfo.Get("client_secret").Text(), r.clientMetadata
	if scope := r.clientMetadata.Get("scope").Text(); scope != "" {
		login.Scopes = append(login.Scopes, scope)
	}
	switch {
	case r.clientCredentials:
		login.Grant = auth.GrantClientCredentials
		login.NoResource = login.NoResource || login.TokenEndpoint != "" && login.Resource == ""
	case r.deviceCode:
		login.Grant = auth.GrantDevice
	}
	if r.keepAlive {
		r.ping = cmp.Or(r.ping, 30*time.Second)
	}
	return nil
}
