package proxy

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/weburl"
)

// checkOrigin blocks requests from web pages. The Origin check stops cross-origin requests, and the
// Host check stops DNS rebinding. The Host check is skipped on a Unix socket, which no page can reach.
func (s *Server) checkOrigin(next http.Handler, isOpen func(*http.Request) bool, unixSocket bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		invited := origin != "" && (isListed(s.opts.AllowOrigins, origin) || isLoopbackOrigin(origin))
		switch {
		case !unixSocket && !s.allowsHost(r.Host):
			s.refuse(w, r, nil, refusef(http.StatusForbidden, s.named("host %q is not allowed; see {AllowHosts}"), r.Host))
		case origin != "" && isOpen(r):
			next.ServeHTTP(w, r)
		case origin != "" && !invited:
			s.refuse(w, r, nil, refusef(http.StatusForbidden, s.named("origin %q is not allowed; see {AllowOrigins}"), origin))
		case invited && allowCrossOrigin(w, r):
			w.WriteHeader(http.StatusNoContent)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

// allowsHost reports whether a Host header is allowed. Any IP address is, because DNS rebinding needs a host name.
func (s *Server) allowsHost(hostPort string) bool {
	name := (&url.URL{Host: hostPort}).Hostname()
	_, err := netip.ParseAddr(name)
	return err == nil || weburl.IsLoopback(name) || isListed(s.opts.AllowHosts, name) || isListed(s.opts.AllowHosts, hostPort)
}

func isListed(list []string, value string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return entry == "*" || strings.EqualFold(strings.TrimSuffix(entry, "/"), value)
	})
}

func isLoopbackOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && weburl.IsLoopback(u.Hostname())
}

// allowCrossOrigin sets the CORS headers, and reports whether r is only a preflight.
func allowCrossOrigin(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	header.Set("Access-Control-Expose-Headers", mcp.HeaderSession+", WWW-Authenticate, Retry-After")
	header.Set("Vary", "Origin")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers")) // The names of the Mcp-Param headers are not known ahead.
	header.Set("Access-Control-Max-Age", "600")
	return true
}
