package published

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/store/config"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
)

// This file downloads a server.json from a registry, and any bundle that the server.json points to.

const officialRegistry = "https://registry.modelcontextprotocol.io"

func (r *Reader) fromRegistry(ctx context.Context, reference string) (config.Settings, error) {
	const timeout = time.Minute
	name, version, _ := strings.Cut(reference, "@")
	if !regexp.MustCompile(`^[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+$`).MatchString(name) {
		return config.Settings{}, fmt.Errorf("%q is not a name in the registry; a name needs a namespace, as in io.github.user/weather", name)
	}
	escape := func(segment string) string { return strings.ReplaceAll(url.PathEscape(segment), "+", "%2B") }
	registry := strings.TrimSuffix(strings.TrimRight(cmp.Or(r.Registry, officialRegistry), "/"), "/v0.1")
	asking, cancel := context.WithTimeoutCause(ctx, timeout, fault.Timeout.Errorf("no answer in %s", units.FormatDuration(timeout)))
	defer cancel()
	body, err := r.get(asking, registry+"/v0.1/servers/"+escape(name)+"/versions/"+escape(cmp.Or(version, "latest")))
	if err != nil {
		return config.Settings{}, fmt.Errorf("cannot get %s from the registry: %w", reference, err)
	}
	defer body.Close()
	text, err := textfile.ReadAll(body, "the registry's answer", maxText)
	if err != nil {
		return config.Settings{}, fault.Connection.Wrap(err)
	}
	answer, _ := rawjson.Parse(text) // An answer that is not JSON fails the check below.
	if server := answer.Get("server"); !server.Get("name").Is(name) || version != "" && version != "latest" && !server.Get("version").Is(version) {
		return config.Settings{}, fault.Protocol.Errorf("the registry's answer is not the server %s; check MCPQ_REGISTRY", reference)
	}
	return r.fromServerJSON(ctx, reference, answer)
}

// get returns the body of a successful response.
// The download decides what code will run, so get requires https except on loopback, and refuses a redirect from https to http.
func (r *Reader) get(ctx context.Context, address string) (io.ReadCloser, error) {
	const mostRedirects = 10
	checkRedirect := func(request *http.Request, via []*http.Request) error {
		if !weburl.IsSecure(request.URL) || len(via) > 0 && via[0].URL.Scheme == "https" && request.URL.Scheme != "https" {
			return fault.Usage.Errorf("refusing to fetch %s without https", secret.URL(request.URL))
		}
		if len(via) > mostRedirects {
			return errors.New("there are too many redirects")
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err == nil {
		err = checkRedirect(request, nil)
	}
	if err != nil {
		return nil, fault.Usage.Wrap(weburl.Cause(err))
	}
	transport, err := r.Transport()
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: transport, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fault.Connection.Wrap(weburl.Cause(err)))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	problem, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // If the body cannot be read, the status alone is reported.
	detail := cmp.Or(rawjson.Value(problem).Get("error").Text(), rawjson.Value(problem).Get("detail").Text(), http.StatusText(response.StatusCode))
	err = fmt.Errorf("%s answered %d: %s", request.URL.Host, response.StatusCode, Visible(detail))
	if response.StatusCode == http.StatusNotFound {
		return nil, fault.Usage.Errorf("%w; check the name and the version", err)
	}
	return nil, fault.Connection.Wrap(err)
}
