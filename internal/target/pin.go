package target

// This file checks a server against its pinned snapshots. Differences are reported to the user only, never to a host or a caller.

import (
	"fmt"
	"strings"
	"sync"

	"mcpq/internal/contract"
	"mcpq/internal/policy"
	"mcpq/internal/relay/gate"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/output"
)

// maxHidden limits how many hidden items mcpq remembers and reports, in case a server keeps listing new names.
const maxHidden = 10_000

// Hidden records the items that pins have hidden. The zero value is ready to use, and it is safe for concurrent use.
type Hidden struct {
	mu sync.Mutex
	// changes holds the last change that was reported for each item.
	changes map[hiddenItem]string
}

type hiddenItem struct{ pin, list, name string }

// isNews records a change, and reports whether the user has yet to be warned about it.
func (h *Hidden) isNews(item hiddenItem, change string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	told, isKnown := h.changes[item]
	if told == change || !isKnown && len(h.changes) >= maxHidden {
		return false
	}
	if h.changes == nil {
		h.changes = map[hiddenItem]string{}
	}
	h.changes[item] = change
	return true
}

// PinRefusal returns the error for an item that a pin has hidden from a list, or nil for any other name. For a group, the
// name may have a member's prefix.
func (r *Route) PinRefusal(list mcp.List, name string) error {
	h := r.opener.Hidden
	h.mu.Lock()
	defer h.mu.Unlock()
	for item := range h.changes {
		if item.list == list.Name && (item.name == name || r.source.Current().IsGroup() && strings.HasSuffix(name, "__"+item.name)) {
			return gate.NotAsPinned(list, name)
		}
	}
	return nil
}

type pin struct {
	opener   *Opener
	server   *Plan
	path     string
	snapshot *contract.Snapshot
}

// Accepts implements policy.Pin.
func (p *pin) Accepts(kind policy.Kind, item rawjson.Value) bool {
	const mostShown = 5
	list := kind.List()
	changes := p.snapshot.ItemChanges(list, item)
	if changes == nil {
		return true
	}
	var shown []string
	for _, change := range changes[:min(len(changes), mostShown)] {
		shown = append(shown, change.Change)
	}
	if len(changes) > mostShown {
		shown = append(shown, fmt.Sprintf("and %d more", len(changes)-mostShown))
	}
	name := item.Get("name").Text()
	p.tell(hiddenItem{p.path, list.Name, name}, fmt.Sprintf("the %s %.200q is hidden: %.2000s", list.Singular(), name, strings.Join(shown, "; ")))
	return false
}

// Instructions implements policy.Pin.
func (p *pin) Instructions(given rawjson.Value) rawjson.Value {
	pinned, change := p.snapshot.Instructions(given)
	if change != "" {
		p.tell(hiddenItem{pin: p.path}, "the pinned instructions are used: "+change)
	}
	return pinned
}

func (p *pin) tell(item hiddenItem, change string) {
	if !p.opener.Hidden.isNews(item, change) {
		return
	}
	words := []string{"mcpq", "snapshot", "-o", p.path}
	if p.opener.ConfigFile != "" {
		words = append(words, "--config", p.opener.ConfigFile)
	}
	accept := output.ShellWords(append(words, p.server.String())...)
	if p.server.Word == "" {
		accept = output.ShellWords(words...) + " -- " + secret.Words(p.server.Command...)
	}
	p.opener.Streams.Warn(fmt.Sprintf("%s is not as it was pinned, so %s\nto accept all that it offers now: %s", p.server, change, accept))
}
