package mcpconn

import (
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// ServerDetails describes a server, as learned in the handshake.
type ServerDetails struct {
	Version      string
	Transport    Transport
	Info         rawjson.Value
	Capabilities rawjson.Value
	Instructions rawjson.Value
	// Transient is set where the server's tasks end with the connection.
	Transient bool
	// Greeting is the server's answer to initialize or server/discover.
	Greeting *jsonrpc.Message
}

// Modern reports whether the server speaks the stateless protocol.
func (s ServerDetails) Modern() bool { return s.Version == mcp.ModernVersion }

// Offers reports whether the server declares a capability.
func (s ServerDetails) Offers(capability string) bool {
	return s.Capabilities.Get(capability).Present()
}

// versionError reports that the client and the server could not agree on a revision.
type versionError struct{ offered []string }

func (e *versionError) Error() string {
	offered := strings.Join(e.offered, ", ")
	if e.isAvoidable() {
		return "the server speaks protocol " + offered
	}
	return fmt.Sprintf("the server speaks protocol %q, and mcpq speaks %s", offered, strings.Join(mcp.Versions(), ", "))
}

// isAvoidable reports whether mcpq supports one of the server's revisions, so that only Options.Protocol rules it out.
func (e *versionError) isAvoidable() bool {
	return e.newestLegacy() != "" || slices.Contains(e.offered, mcp.ModernVersion)
}

func (e *versionError) newestLegacy() string {
	for _, version := range mcp.Versions() {
		if mcp.IsLegacy(version) && slices.Contains(e.offered, version) {
			return version
		}
	}
	return ""
}
