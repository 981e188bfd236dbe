package auth

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"sync/atomic"

	"mcpq/internal/wire/weburl"
)

// A zone classifies an address by its distance from this machine. To prevent request forgery (SSRF), a
// server may direct mcpq to its own zone or a more distant one, but never to a nearer one.
type zone int32

const (
	zoneUnknown zone = iota
	zoneLoopback
	zoneLinkLocal // Clouds keep their metadata services there.
	zonePrivate
	zonePublic
)

func zoneOf(addr netip.Addr) zone {
	switch addr = addr.Unmap(); {
	case addr.IsLoopback(), addr.IsUnspecified():
		return zoneLoopback
	case !addr.IsGlobalUnicast():
		return zoneLinkLocal
	case !weburl.IsPublic(addr):
		return zonePrivate
	default:
		return zonePublic
	}
}

// mayReach reports whether a server in zone z may direct mcpq to target. Even a loopback server may not name a link-local address.
func (z zone) mayReach(target zone) bool {
	return target == z || target > z && target != zoneLinkLocal
}

// zonesOf resolves a host, and returns the zone of each address. A name that does not resolve counts
// as public, because an HTTP proxy may still resolve it.
func zonesOf(ctx context.Context, host string) []zone {
	if weburl.IsLoopback(host) {
		return []zone{zoneLoopback}
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return []zone{zonePublic}
	}
	zones := make([]zone, len(addrs))
	for i, addr := range addrs {
		zones[i] = zoneOf(addr)
	}
	return zones
}

// reach records the zone of the address at which the server actually answered. A second DNS lookup would let the server claim another zone.
type reach struct{ zone atomic.Int32 }

func (r *reach) known() bool { return r.zone.Load() != int32(zoneUnknown) }

func (c *Client) notePeer(info httptrace.GotConnInfo) {
	peer, ok := info.Conn.RemoteAddr().(*net.TCPAddr)
	if ok && !isProxied(c.opts.Transport, c.opts.Server) {
		c.reach.zone.Store(int32(zoneOf(peer.AddrPort().Addr())))
	}
}

func isProxied(transport *http.Transport, u *url.URL) bool {
	if transport.Proxy == nil {
		return false
	}
	proxy, err := transport.Proxy(&http.Request{URL: u})
	return err != nil || proxy != nil
}
