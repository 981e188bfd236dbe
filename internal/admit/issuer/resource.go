package issuer

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/wire/bearer"
	"mcpq/internal/wire/weburl"
)

// This file handles the different URLs that clients use for the server: its own, the bare origin, /sse, or another name for loopback.
// A client refuses to log in unless the advertised resource covers the URL that it was configured with.

// resource describes the server at the given path.
// If the request's Host is another name for the same listener, such as localhost for 127.0.0.1, the resource URL uses that name.
func (i *Issuer) resource(r *http.Request, path string) bearer.Resource {
	u := *i.opts.Resource
	if asked := (&url.URL{Scheme: u.Scheme, Host: r.Host}); weburl.SameListener(asked, &u) {
		u.Host = r.Host
	}
	u.Path, u.RawPath = path, ""
	return bearer.Resource{URL: &u, Issuer: i.url.String()}
}

func (i *Issuer) ssePath() string { return i.url.Path + "/sse" }

// metadataPaths maps the path of each resource metadata document to the path of the resource that it describes.
func (i *Issuer) metadataPaths() map[string]string {
	paths := map[string]string{bearer.WellKnown: i.url.Path}
	for _, path := range []string{i.url.Path, i.ssePath(), i.opts.Resource.Path} {
		paths[bearer.WellKnown+(&url.URL{Path: path}).EscapedPath()] = path
	}
	return paths
}

// Challenge refuses a request to the resource, and says where to log in.
func (i *Issuer) Challenge(w http.ResponseWriter, r *http.Request, hadToken bool) {
	path := i.opts.Resource.Path
	switch r.URL.Path {
	case "/":
		path = i.url.Path
	case "/sse", "/message":
		path = i.ssePath()
	}
	if hadToken {
		i.resource(r, path).Challenge(w, http.StatusUnauthorized, "invalid_token", "the token is unknown, has expired or has been revoked")
	} else {
		i.resource(r, path).Challenge(w, http.StatusUnauthorized, "", "a bearer token is needed")
	}
}

// checkResource checks that each "resource" parameter names this server.
// The parameter is optional, since there is only one resource. A query in the URL is ignored, as the server ignores it too.
func (i *Issuer) checkResource(params url.Values) error {
	paths := []string{"", i.url.Path, i.ssePath(), i.opts.Resource.Path}
	for _, given := range params["resource"] {
		u, err := url.Parse(given)
		if err != nil || u.User != nil || !weburl.SameListener(u, i.opts.Resource) ||
			!slices.ContainsFunc(paths, func(path string) bool { return strings.EqualFold(path, strings.TrimSuffix(u.Path, "/")) }) {
			return &problem{"invalid_target", "the only resource here is " + i.opts.Resource.String()}
		}
	}
	return nil
}
