package mcp

import (
	"slices"
	"strconv"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
)

const maxPages = 10000

// A Pager assembles a list from its pages. It is not safe for concurrent use.
//
// On the last page, some servers repeat the cursor that requested it. Others return the same cursor on every page. So if a cursor repeats, only
// the page's new items are added, and the list ends if there are none.
type Pager struct {
	List   List
	Modern bool

	Items []rawjson.Value
	// Repeated is set if the list ended with a repeated cursor and no new items.
	Repeated bool

	pages   int
	cursors map[string]bool
	// keys holds the keys of Items[:keyed]. It is filled only once a cursor repeats.
	keys  map[string]bool
	keyed int
}

// Add takes a page, and returns the params of the request for the next one, or nil if it was the last.
func (p *Pager) Add(page rawjson.Value) (next rawjson.Value, err error) {
	cursor, items := page.Get("nextCursor"), slices.Collect(page.Get(p.List.Member).Elements())
	repeated := p.cursors[string(cursor)]
	if repeated {
		items = p.onlyNew(items)
	}
	p.Items = append(p.Items, items...)
	switch p.pages++; {
	case !cursor.Present(), cursor.Is("") && (repeated || !p.Modern): // Older servers end with an empty cursor.
		return nil, nil
	case repeated && p.Items == nil:
		return nil, fault.Protocol.Errorf("the server's list of %s repeats its cursor, and has no items", p.List.Name)
	case repeated && len(items) == 0:
		p.Repeated = true
		return nil, nil
	case p.pages == maxPages:
		return nil, fault.Protocol.Errorf("the server's list of %s has more than %d pages", p.List.Name, maxPages)
	case p.cursors == nil:
		p.cursors, p.keys = map[string]bool{}, map[string]bool{}
	}
	p.cursors[string(cursor)] = true
	return rawjson.NewObject().With("cursor", cursor), nil
}

func (p *Pager) onlyNew(items []rawjson.Value) []rawjson.Value {
	for ; p.keyed < len(p.Items); p.keyed++ {
		p.keys[p.Items[p.keyed].Get(p.List.Key).Text()] = true
	}
	return slices.DeleteFunc(items, func(item rawjson.Value) bool { return p.keys[item.Get(p.List.Key).Text()] })
}

// Page answers a list request with one page of items. The cursor is an index into items. fits returns how many of the
// remaining items go on the page.
func Page[T any](list List, items []T, params rawjson.Value, fits func(rest []T) int, encode func([]T) rawjson.Value) (rawjson.Value, error) {
	cursor := params.Get("cursor")
	start, err := strconv.Atoi(cursor.Or(rawjson.Quote("0")).Text())
	if err != nil || start < 0 || start > len(items) {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "invalid cursor %s", cursor)
	}
	end := start + fits(items[start:])
	result := rawjson.NewObject().With(list.Member, encode(items[start:end]))
	if end < len(items) {
		result = result.WithText("nextCursor", strconv.Itoa(end))
	}
	return result, nil
}
