package schema

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
)

// Past these bounds, a value is left for the server to check.
const (
	maxCheckDepth = 32
	maxCheckSteps = 50000
)

// Check looks for the mistakes that people make when typing arguments: missing
// and unknown keys, wrong types, values outside an enum. Unknown keys that the
// schema allows come back as warnings.
func (s Schema) Check(value rawjson.Value) (warnings []string, err error) {
	c := checker{root: s.root}
	err = c.check(s, value, place{})
	return c.warnings, err
}

type checker struct {
	root     rawjson.Value
	steps    int
	warnings []string
}

// A place is where a value stands in the arguments.
type place struct {
	path  string
	depth int
}

func (p place) member(name string) place {
	return place{strings.TrimPrefix(p.path+"."+name, "."), p.depth + 1}
}

func (p place) element(i int) place { return place{fmt.Sprintf("%s[%d]", p.path, i), p.depth + 1} }

func (c *checker) check(s Schema, value rawjson.Value, at place) error {
	if c.steps++; c.steps > maxCheckSteps || at.depth > maxCheckDepth {
		return nil
	}
	var problem error
	for _, b := range s.branches {
		if !b.matches(value) {
			continue
		}
		warned := len(c.warnings)
		err := c.checkInside(s, b, value, at)
		if err == nil {
			return nil
		}
		if c.warnings = c.warnings[:warned]; problem == nil || b.isNamedBy(value) {
			problem = err
		}
	}
	if problem == nil && at.depth > 0 {
		return mismatch(s, value, at)
	}
	return problem
}

// Accepts reports whether a value has a type that the schema allows and, where it lists values, is one.
func (s Schema) Accepts(value rawjson.Value) bool {
	return slices.ContainsFunc(s.branches, func(b branch) bool { return b.matches(value) })
}

func (b branch) matches(value rawjson.Value) bool {
	f := value.Float()
	for _, part := range b {
		types, enum := typesOf(part), enumOf(part)
		if !admits(types, value.Kind()) || f != math.Trunc(f) && slices.Contains(types, "integer") && !slices.Contains(types, "number") {
			return false
		}
		if enum != nil && !slices.ContainsFunc(enum, func(listed rawjson.Value) bool { return mayEqual(listed, value) }) {
			return false
		}
	}
	return true
}

// isNamedBy reports whether an object's tag, such as "kind":"circle", picks this branch of a union.
func (b branch) isNamedBy(object rawjson.Value) bool {
	for name, value := range object.Members() {
		if tags := b.all("properties", name.Text(), "const"); tags != nil && mayEqual(tags[0], value) {
			return true
		}
	}
	return false
}

func mayEqual(a, b rawjson.Value) bool {
	return a.Kind() == b.Kind() && a.Text() == b.Text() && a.Float() == b.Float() && a.True() == b.True()
}

func mismatch(s Schema, value rawjson.Value, at place) error {
	shown := fmt.Sprintf("%.60s", value.OneLine())
	if choices := s.ownChoices(); choices != nil {
		return fmt.Errorf("argument %q cannot be %s%s", at.path, shown, suggest.Hint(value.Display(), choices))
	}
	hint := ""
	if s.Allows(rawjson.Object) || s.Allows(rawjson.Array) {
		hint = fmt.Sprintf("; give JSON with %s:=JSON", at.path)
	}
	return fmt.Errorf("argument %q must be %s, not %s%s", at.path, s.TypeName(), shown, hint)
}

func (c *checker) checkInside(s Schema, b branch, value rawjson.Value, at place) error {
	if value.Kind() == rawjson.Object {
		return c.checkObject(s, b, value, at)
	}
	items, i := allOf(c.root, b.items()...), 0
	for element := range value.Elements() {
		if err := c.check(items, element, at.element(i)); err != nil {
			return err
		}
		i++
	}
	return nil
}

func (c *checker) checkObject(s Schema, b branch, object rawjson.Value, at place) error {
	var unknown []string
	for key, value := range object.Members() {
		name := key.Text()
		parts := b.all("properties", name)
		if parts == nil {
			parts = b.undeclared(name)
		}
		member := allOf(c.root, parts...)
		if member.branches == nil {
			return fmt.Errorf("unknown argument %q%s", at.member(name).path, suggest.Hint(name, s.Names()))
		}
		if !s.Declares(name) && b.all("properties") != nil && member.types() == nil {
			unknown = append(unknown, name)
			c.warnings = append(c.warnings, fmt.Sprintf("the schema has no argument %q%s", at.member(name).path, suggest.Hint(name, s.Names())))
		}
		if err := c.check(member, value, at.member(name)); err != nil {
			return err
		}
	}
	for _, name := range b.required() {
		if object.Get(name) == nil {
			return missing(s.Property(name), at.member(name).path, suggest.Nearest(name, unknown))
		}
	}
	return nil
}

func missing(s Schema, path, typo string) error {
	if typo != "" {
		return fmt.Errorf("missing required argument %q; did you mean it by %q?", path, typo)
	}
	return fmt.Errorf("missing required argument %q; add %s=<%s>", path, path, s.TypeName())
}

// undeclared returns the schemas for a member that "properties" does not name.
func (b branch) undeclared(name string) []rawjson.Value {
	for _, patterns := range b.all("patternProperties") {
		for pattern, part := range patterns.Members() {
			matched, err := regexp.MatchString(pattern.Text(), name)
			if err != nil { // ECMAScript has syntax that Go lacks.
				return nil
			}
			if matched {
				return []rawjson.Value{part}
			}
		}
	}
	return b.all("additionalProperties")
}
