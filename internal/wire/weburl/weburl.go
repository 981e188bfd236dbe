// Package weburl holds the security checks on URLs and addresses, such as loopback, same origin and public address. It also keeps credentials in
// URLs out of error messages.
package weburl

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// IsLoopback reports whether a host name or address, without a port, is this machine's own.
func IsLoopback(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback()
	}
	return strings.EqualFold(host, "localhost")
}

// IsSecure reports whether u is safe from eavesdropping: it uses https, or http to a loopback host.
func IsSecure(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && IsLoopback(u.Hostname())
}

// SameOrigin reports whether two URLs have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

// Cause unwraps a *url.Error, whose message includes the whole URL with any credentials in it.
func Cause(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// Summary returns the first line of a response's body for an error message, or
// nothing if the body is a web page.
func Summary(body []byte) string {
	const maxLength = 200
	line, _, _ := strings.Cut(strings.TrimSpace(string(body)), "\n")
	if line == "" || line[0] == '<' {
		return ""
	}
	if len(line) > maxLength {
		// Cut between words: half a credential would escape redaction.
		line = line[:strings.LastIndexByte(line[:maxLength], ' ')+1] + "..."
	}
	return ": " + strings.TrimSpace(line)
}

// IsPublic reports whether an address is on the public internet, and not on this machine or in a private network.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(addr) { // A NAT64 gateway maps this to the IPv4 address in its last bytes.
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!netip.MustParsePrefix("100.64.0.0/10").Contains(addr) && !netip.MustParsePrefix("0.0.0.0/8").Contains(addr)
}

// SameListener is like SameOrigin, but treats all loopback names and addresses as the same host.
func SameListener(a, b *url.URL) bool {
	return SameOrigin(a, b) || a.Scheme == b.Scheme && a.Port() == b.Port() && IsLoopback(a.Hostname()) && IsLoopback(b.Hostname())
}
