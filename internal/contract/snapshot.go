// Package contract saves what a server offers as a snapshot, compares snapshots, and classifies each change by whether it can break clients.
package contract

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

const (
	snapshotKind = "mcpq snapshot"
	// maxNesting limits the depth of JSON values, so that the indentation of a saved snapshot cannot dwarf its content.
	maxNesting = 256
)

// A Snapshot is everything that a server offers, in a canonical form that does not depend on the server's ordering.
type Snapshot struct {
	instructions, capabilities rawjson.Value
	// lists maps each list's name to its items, which are sorted by key.
	lists map[string][]rawjson.Value
}

// New makes a snapshot from the instructions and capabilities in a server's handshake, and the items that fetch returns for each list.
func New(instructions, capabilities rawjson.Value, fetch func(mcp.List) ([]rawjson.Value, error)) (*Snapshot, error) {
	if err := checkNesting("the handshake", instructions, capabilities); err != nil {
		return nil, err
	}
	s := &Snapshot{instructions.Or(nil).Sorted(), capabilities.Or(rawjson.NewObject()).Sorted(), map[string][]rawjson.Value{}}
	for _, list := range mcp.Lists() {
		items, err := fetch(list)
		if err = cmp.Or(err, checkNesting("the list of "+list.Name, items...)); err != nil {
			return nil, err
		}
		s.lists[list.Name] = sortedItems(list, items)
	}
	return s, nil
}

func checkNesting(what string, values ...rawjson.Value) error {
	if slices.ContainsFunc(values, func(v rawjson.Value) bool { return v.Depth() > maxNesting }) {
		return fault.Protocol.Errorf("%s is nested more deeply than the %d levels that a snapshot may have", what, maxNesting)
	}
	return nil
}

func sortedItems(list mcp.List, items []rawjson.Value) []rawjson.Value {
	type keyed struct {
		key  string
		item rawjson.Value
	}
	all := make([]keyed, len(items))
	for i, item := range items {
		all[i] = keyed{item.Get(list.Key).Text(), sortedItem(item)}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(cmp.Compare(a.key, b.key), bytes.Compare(a.item, b.item)) })
	sorted := make([]rawjson.Value, len(all))
	for i := range all {
		sorted[i] = all[i].item
	}
	return sorted
}

// Read loads a snapshot file. The file may have been reordered or reformatted since it was written.
func Read(path string) (*Snapshot, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fault.Usage.Wrap(err)
	}
	s, err := parse(text)
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func parse(text []byte) (*Snapshot, error) {
	const advice = `make one with "mcpq snapshot SERVER -o FILE"`
	document, err := textfile.JSON(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not a snapshot (%w); %s", err, advice)
	case !document.Get("kind").Is(snapshotKind):
		return nil, fmt.Errorf("it is not a snapshot; %s", advice)
	}
	if err := home.CheckVersion("it", document); err != nil {
		return nil, err
	}
	return New(document.Get("instructions"), document.Get("capabilities"), func(list mcp.List) ([]rawjson.Value, error) {
		if document.Get(list.Member).Kind() != rawjson.Array {
			return nil, fmt.Errorf("it has no array of %s; %s", list.Member, advice)
		}
		return slices.Collect(document.Get(list.Member).Elements()), nil
	})
}

// Text returns the contents of the snapshot's file. It fails if the file would be too large for Read.
func (s *Snapshot) Text() ([]byte, error) {
	document := rawjson.NewObject().With("version", rawjson.Int(home.FormatVersion)).WithText("kind", snapshotKind).
		With("capabilities", s.capabilities).With("instructions", s.instructions)
	for _, list := range mcp.Lists() {
		document = document.With(list.Member, rawjson.ArrayOf(s.lists[list.Name]...))
	}
	if len(document) >= textfile.MaxSize {
		return nil, fault.Protocol.Wrap(textfile.TooLarge("the snapshot", textfile.MaxSize))
	}
	if indented := document.Indented(); len(indented) < textfile.MaxSize {
		document = indented
	}
	return append(document, '\n'), nil
}
