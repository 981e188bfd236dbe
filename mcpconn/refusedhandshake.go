package mcpconn

// This file retries a refused handshake in other ways that the server may accept.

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

// earliestDraft is a draft revision that some servers still answer with. It is identical to 2024-11-05.
const earliestDraft = "2024-10-07"

func isUnauthorized(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && status.status == http.StatusUnauthorized
}

// afterUnauthorizedProbe handles a 401 to the probe, which some gateways send for any method that they do not know. It first
// tries initialize without starting a login. Only if that fails too does it resend the probe, which may then start a login.
func (h *handshake) afterUnauthorizedProbe(ctx context.Context, modern handshakeResult, mayLogIn bool) handshakeResult {
	tentatively := skiplogin.Always(ctx)
	legacy := h.tryOtherRevisions(tentatively, h.initialize(tentatively, h.session, ""))
	switch {
	case legacy.err == nil:
		return legacy
	case !mayLogIn:
		return modern
	}
	// Only the first 401 may start a login. A later one is taken to be the gateway rejecting the method.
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
	if again := h.discover(ctx, h.session); again.err == nil { // initialize may have renewed the login before it was refused.
		return again
	}
	return legacy
}

// tryOtherRevisions retries initialize with other revisions. Some servers refuse a revision that they
// do not support, instead of answering with one that they do.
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

// tryFewerCapabilities retries initialize with fewer capabilities. Some servers refuse an unknown capability instead of ignoring it.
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

// nextRevision returns the newest untried legacy revision that a refusal names. If the refusal mentions the
// protocol version but names no untried one, it returns the next older revision. Otherwise it returns "".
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

// wordsOf returns the server's own text in a refusal, without anything that mcpq has added.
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
