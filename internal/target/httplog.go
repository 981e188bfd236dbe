package target

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpq/auth"
	"mcpq/internal/wire/secret"
)

// This file logs HTTP requests and responses, without their bodies, for -v and --trace.

// watcher returns a wrapper that logs a transport's requests and responses, or nil if logging is off.
func (o *Opener) watcher() auth.Watcher {
	if !o.ShowHTTP && o.Trace == nil {
		return nil
	}
	return func(next http.RoundTripper) http.RoundTripper { return httpLog{o, next} }
}

type httpLog struct {
	*Opener
	next http.RoundTripper
}

func (l httpLog) RoundTrip(request *http.Request) (*http.Response, error) {
	header := request.Header.Clone()
	header.Set("Host", cmp.Or(request.Host, request.URL.Host))
	l.log(true, request.Method+" "+maskedTarget(request.URL), header)
	response, err := l.next.RoundTrip(request)
	if err == nil {
		l.log(false, response.Proto+" "+response.Status, response.Header)
	}
	return response, err
}

func (l httpLog) log(sent bool, start string, header http.Header) {
	lines := []string{start}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			lines = append(lines, name+": "+maskedValue(name, value))
		}
	}
	if l.Trace != nil {
		l.Trace.RecordHTTP(sent, lines)
	}
	if l.ShowHTTP {
		arrow := "< "
		if sent {
			arrow = "> "
		}
		l.Streams.Say(arrow + strings.Join(lines, "\n"+arrow) + "\n" + arrow)
	}
}

// maskedTarget returns a URL's path and query. It masks every query value, since any of them may be a credential.
func maskedTarget(u *url.URL) string {
	path, names := cmp.Or(u.EscapedPath(), "/"), slices.Sorted(maps.Keys(u.Query()))
	if len(names) == 0 {
		return path
	}
	return path + "?" + strings.Join(names, "="+secret.Mask+"&") + "=" + secret.Mask
}

// maskedValue returns a header's value with credentials masked. It also hides values that can act as credentials: a DPoP proof, an MCP session
// id, and the query of a Location URL.
func maskedValue(name, value string) string {
	switch scheme, _, hasScheme := strings.Cut(value, " "); {
	case strings.HasSuffix(name, "Authorization") && hasScheme:
		return scheme + " " + secret.Mask
	case secret.IsCredential(name), name == "Dpop", name == "Mcp-Session-Id":
		return secret.Mask
	case name == "Location":
		address, _, _ := strings.Cut(value, "?")
		return address
	default:
		return value
	}
}
