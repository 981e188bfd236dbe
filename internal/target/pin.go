package target

// This file holds a server to its snapshots, and tells the user, and nobody else, where it departs from them.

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

// maxHidden bounds what a server that lists ever new names can make mcpq remember, and print.
const maxHidden = 10_000

// Hidden remembers what pins have held back. Its zero value is ready, and it is safe for concurrent use.
type Hidden struct {
	mu sync.Mutex
	// changes has the latest that was told of each item.
	changes map[hiddenItem]string
}

type hiddenItem struct{ pin, list, name string }

// isNews notes a change, and reports whether it has yet to be told.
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

// PinRefusal returns the error for a name that a pin has kept out of a list, also as a group offers it, or else nil.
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
