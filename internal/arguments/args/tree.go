package args

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mcpq/internal/wire/rawjson"
)

// A Tree collects values at nested keys, which may be set in any order. The zero value is an empty tree.
type Tree struct {
	// key is the first key that reached this node. It is used in error messages.
	key   string
	value rawjson.Value

	names    []string
	members  map[string]*Tree
	elements map[int]*Tree
}

// Set stores a value at a key. It fails if an earlier key has set the same path, a parent of it, or a child of it.
func (t *Tree) Set(key Key, value rawjson.Value) error {
	for _, s := range key.steps {
		if t.value != nil || s.index < 0 && t.elements != nil || s.index >= 0 && t.members != nil {
			return clash(t.key, key.Text)
		}
		t = t.child(s, key.Text)
	}
	if t.value != nil || t.members != nil || t.elements != nil {
		return clash(key.Text, t.key)
	}
	t.value = value
	return nil
}

func clash(outer, inner string) error {
	return fmt.Errorf("arguments %q and %q both set %q", outer, inner, outer)
}

func (t *Tree) child(s step, key string) *Tree {
	if s.index >= 0 {
		return childIn(&t.elements, s.index, key)
	}
	if t.members[s.name] == nil {
		t.names = append(t.names, s.name)
	}
	return childIn(&t.members, s.name, key)
}

func childIn[K comparable](children *map[K]*Tree, at K, key string) *Tree {
	if *children == nil {
		*children = map[K]*Tree{}
	}
	if (*children)[at] == nil {
		(*children)[at] = &Tree{key: key}
	}
	return (*children)[at]
}

// Over returns base with the tree's values merged into it. It fails if that would leave a gap in an array.
func (t *Tree) Over(base rawjson.Value) (rawjson.Value, error) {
	switch {
	case t.value != nil:
		return t.value, nil
	case t.elements != nil:
		return t.overArray(slices.Collect(base.Elements()))
	}
	return t.overObject(base)
}

// overObject merges the tree's members into base in a single pass over base.
func (t *Tree) overObject(base rawjson.Value) (_ rawjson.Value, err error) {
	if t.names == nil {
		return base.Or(rawjson.NewObject()), nil
	}
	if base.Kind() != rawjson.Object {
		base = rawjson.NewObject()
	}
	over := func(name string, old rawjson.Value) rawjson.Value {
		member, failure := t.members[name].Over(old)
		err = cmp.Or(err, failure)
		return member
	}
	inBase, isEmpty := map[string]bool{}, true
	object := base.MapMembers(func(key, old rawjson.Value) rawjson.Value {
		if isEmpty = false; t.members[key.Text()] == nil {
			return old
		}
		inBase[key.Text()] = true
		return over(key.Text(), old)
	})
	object = slices.Clip(object[:len(object)-1])
	for _, name := range t.names {
		if !inBase[name] {
			if !isEmpty {
				object = append(object, ',')
			}
			object, isEmpty = append(append(rawjson.AppendQuote(object, name), ':'), over(name, nil)...), false
		}
	}
	if err != nil {
		return nil, err
	}
	return append(object, '}'), nil
}

func (t *Tree) overArray(elements []rawjson.Value) (_ rawjson.Value, err error) {
	for _, i := range slices.Sorted(maps.Keys(t.elements)) {
		if i > len(elements) {
			return nil, fmt.Errorf("argument %q leaves out element %d; number them from 0, with no gaps", t.elements[i].key, len(elements))
		}
		if i == len(elements) {
			elements = append(elements, nil)
		}
		if elements[i], err = t.elements[i].Over(elements[i]); err != nil {
			return nil, err
		}
	}
	return rawjson.ArrayOf(elements...), nil
}
