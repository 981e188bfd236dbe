package mcpconn

// This file gets past the refusals of a handshake that are not the server's last word.

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/skiplogin"
)

// earliestDraft is a date that some servers still answer with. It differs in nothing from 2024-11-05.
const earliestDraft = "2024-10-07"

func isUnauthorized(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.status == http.StatusUnauthorized
}

// afterUnauthorizedProbe allows for a gateway that answers 401 to the methods that it does not know.
// Only if initialize fails too is the probe sent again, and may then lead to a login.
func (h *handshake) afterUnauthorizedProbe(ctx context.Context, modern handshakeResult, mayLogIn bool) handshakeResult {
	tentatively := skiplogin.Always(ctx)
	legacy := h.tryOtherRevisions(tentatively, h.initialize(tentatively, h.session, ""))
	switch {
	case legacy.err == nil:
		return legacy
	case !mayLogIn:
		return modern
	}
	// The first 401 is left to the login. One that comes after it is the gateway's again.
	challenges := 0
	modern = h.discover(skiplogin.If(ctx, func([]byte) bool {
		challenges++
		return challenges > 1
	}), h.session)
	if !isUnauthorized(modern.err) {
		return h.afterProbe(ctx, modern)
	}
	if legacy = h.initialize(ctx, h.session, ""); legacy.err == nil || fault.KindOf(legacy.err) == fault.Auth {
		return legacy
	}
	if again := h.discover(ctx, h.session); again.err == nil { // Initialize has renewed the login, and was then turned down.
		return again
	}
	return legacy
}

// tryOtherRevisions allows for a server that refuses initialize, where it should answer with the revision that it wants.
func (h *handshake) tryOtherRevisions(ctx context.Context, result handshakeResult) handshakeResult {
	if mcp.IsLegacy(string(h.conn.opts.Protocol)) {
		return result
	}
	var tried []string
	for result.err != nil && result.asked != "" && !isFinal(ctx, result.err) {
		tried = append(tried, result.asked)
		next := nextRevision(result.err, tried)
		if next == "" || h.respawnIfExited(ctx) != nil {
			break
		}
		result = h.initialize(ctx, h.session, next)
	}
	return result
}

// tryFewerCapabilities allows for a server that refuses a capability which it does not know, where it should pass over that.
func (h *handshake) tryFewerCapabilities(ctx context.Context, first handshakeResult) handshakeResult {
	if first.asked == "" || isFinal(ctx, first.err) || !mayBeAboutParams(first.err) {
		return first
	}
	last := h.initializeRequest(first.asked).Params.Get("capabilities")
	for _, version := range mcp.Versions() {
		fewer := mcp.CapabilitiesAsOf(version, last.Without("extensions"))
		if rawjson.Equal(fewer, last) {
			continue
		}
		if last, h.capabilities = fewer, fewer; h.respawnIfExited(ctx) != nil {
			break
		}
		if result := h.initialize(ctx, h.session, first.asked); result.err == nil || isFinal(ctx, result.err) {
			return result
		}
	}
	return first
}

func mayBeAboutParams(refusal error) bool {
	if status, ok := errors.AsType[*statusError](refusal); ok {
		return slices.Contains([]int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, status.status)
	}
	rpc, isRPC := errors.AsType[*jsonrpc.Error](refusal)
	return isRPC && rpc.Code != jsonrpc.CodeMethodNotFound
}

// nextRevision returns the newest that a refusal names. If that only speaks of the version, it returns the next older one.
func nextRevision(refusal error, tried []string) string {
	text := wordsOf(refusal)
	isTried := func(version string) bool { return slices.Contains(tried, version) }
	candidates := slices.DeleteFunc(versionsIn(text), isTried)
	if lower := strings.ToLower(text); len(candidates) == 0 && strings.Contains(lower, "protocol") && strings.Contains(lower, "version") {
		candidates = slices.DeleteFunc(mcp.Versions(), func(version string) bool { return version >= slices.Min(tried) })
	}
	if i := slices.IndexFunc(candidates, mcp.IsLegacy); i >= 0 {
		return candidates[i]
	}
	return ""
}

// wordsOf returns what the server itself has said in a refusal.
func wordsOf(refusal error) string {
	if mismatch, ok := errors.AsType[*versionError](refusal); ok {
		return strings.Join(mismatch.offered, " ")
	}
	if rpc, ok := errors.AsType[*jsonrpc.Error](refusal); ok {
		return rpc.Message + string(rpc.Data)
	}
	if status, ok := errors.AsType[*statusError](refusal); ok && status.status < http.StatusInternalServerError {
		return string(status.body)
	}
	return ""
}

// versionsIn returns the revisions that a text names, the newest first, or nil.
func versionsIn(text string) (named []string) {
	for _, version := range mcp.Versions() {
		if strings.Contains(text, version) {
			named = append(named, version)
		}
	}
	return named
}
