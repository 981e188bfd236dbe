package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
)

// Checking stops at these limits, and leaves the rest of the value for the server to check.
const (
	maxCheckDepth = 32
	maxCheckSteps = 50000
	// maxWarnings limits the output when, for example, every element of a long array has the same unknown key.
	maxWarnings = 10
)

// Check looks for the mistakes that people make when typing arguments: missing
// and unknown keys, wrong types, values outside an enum. Unknown keys that the
// schema allows come back as warnings.
func (s Schema) Check(value rawjson.Value) (warnings []string, err error) {
	var c checker
	if found := c.check(s, value, nil); found != nil {
		err = found.err()
	}
	for _, warning := range c.warnings[:min(len(c.warnings), maxWarnings)] {
		warnings = append(warnings, warning().Error())
	}
	return warnings, err
}

// A problem is a failed check. Its message is built lazily, because most problems found in the branches of a union are never reported.
type problem struct {
	// describe builds the error. It is nil if the only problem is missing arguments.
	describe func() error
	missing  Missing
}

func (p *problem) err() error {
	if p.describe != nil {
		return p.describe()
	}
	return p.missing
}

// join merges two problems if both are only about missing arguments. Otherwise it returns other, or p if other is nil. Either may be nil.
func (p *problem) join(other *problem) *problem {
	if p == nil || other == nil || other.describe != nil {
		return cmp.Or(other, p)
	}
	p.missing = append(p.missing, other.missing...)
	p.missing = p.missing[:min(len(p.missing), maxMissing)]
	return p
}

func (p *problem) isFinal() bool { return p != nil && p.describe != nil }

type checker struct {
	steps    int
	warnings []func() error
}

// A place is the path to a value within the arguments. A nil place is the arguments object itself.
type place struct {
	within *place
	// name is empty for an array element, which has an index instead.
	name         string
	index, level int
}

func (p *place) member(name string) *place { return &place{p, name, -1, p.depth() + 1} }
func (p *place) element(i int) *place      { return &place{p, "", i, p.depth() + 1} }

func (p *place) depth() int {
	if p == nil {
		return 0
	}
	return p.level
}

// String returns the path as a command-line key, such as a.b[0].
func (p *place) String() string {
	switch {
	case p == nil:
		return ""
	case p.index >= 0:
		return fmt.Sprintf("%s[%d]", p.within, p.index)
	case p.within == nil:
		return p.name
	default:
		return p.within.String() + "." + p.name
	}
}

func (c *checker) check(s Schema, value rawjson.Value, at *place) (found *problem) {
	if c.steps++; c.steps > maxCheckSteps || at.depth() > maxCheckDepth {
		return nil
	}
	for _, b := range s.branches {
		if !b.matches(value) {
			continue
		}
		warned := len(c.warnings)
		inside := c.checkInside(s, b, value, at)
		if inside == nil {
			return nil
		}
		if c.warnings = c.warnings[:warned]; found == nil || b.isNamedBy(value) {
			found = inside
		}
	}
	if found == nil && at != nil && !s.mayTakeAnyway(value) {
		return &problem{describe: func() error { return mismatch(s, value, at) }}
	}
	return found
}

// mayTakeAnyway reports whether the server probably accepts a value although its self-contradictory schema does not.
// That covers the schema's own default, null if any part is nullable, and either of two types that cannot both hold.
func (s Schema) mayTakeAnyway(value rawjson.Value) bool {
	return rawjson.Equal(s.Keyword("default"), value) || slices.ContainsFunc(s.branches, func(b branch) bool {
		return slices.ContainsFunc(b, func(p part) bool {
			return value.Kind() == rawjson.Null && p.Value("nullable").True() || !b.isPossible() && p.types() != nil && (branch{p}).matches(value)
		})
	})
}

// isNamedBy reports whether an object's tag, such as "kind":"circle", picks this branch of a union.
func (b branch) isNamedBy(object rawjson.Value) bool {
	for name, value := range object.Members() {
		for _, property := range b.all("properties", name.Text()) {
			if tag := rulesOf(property).enum; len(tag) == 1 && rawjson.Equal(tag[0], value) {
				return true
			}
		}
	}
	return false
}

func mismatch(s Schema, value rawjson.Value, at *place) error {
	shown := fmt.Sprintf("%.60s", value.OneLine())
	choices := s.ownChoices()
	if choices != nil && !slices.Contains(choices, value.Display()) {
		return fmt.Errorf("argument %q cannot be %s%s", at, shown, suggest.Hint(value.Display(), choices))
	}
	if choices != nil {
		return advised{fmt.Sprintf("argument %q cannot be %s, which has the wrong type", at, shown), fmt.Sprintf("write %s=%s", at, value.Display())}
	}
	problem := fmt.Sprintf("argument %q must be %s, not %s", at, s.TypeName(), shown)
	if value.Kind() == rawjson.String && (s.Allows(rawjson.Object) || s.Allows(rawjson.Array)) {
		return advised{problem, fmt.Sprintf("give JSON with %s:=JSON", at)}
	}
	return errors.New(problem)
}

// An advised is an error message together with advice on how to fix the command line.
type advised struct{ problem, advice string }

func (a advised) Error() string { return a.problem + "; " + a.advice }

// WithoutAdvice returns the message of an error from Check without the advice about command-line syntax.
func WithoutAdvice(err error) string {
	if missing, ok := errors.AsType[Missing](err); ok {
		problem, _ := missing.describe()
		return problem
	}
	if a, ok := errors.AsType[advised](err); ok {
		return a.problem
	}
	return err.Error()
}

func (c *checker) checkInside(s Schema, b branch, value rawjson.Value, at *place) (found *problem) {
	switch value.Kind() {
	case rawjson.Object:
		return c.checkObject(s, b, value, at)
	case rawjson.Array:
		items, i := Schema{allOf(b.items())}, 0
		for element := range value.Elements() {
			if found = found.join(c.check(items, element, at.element(i))); found.isFinal() {
				break
			}
			i++
		}
	}
	return found
}

func (c *checker) checkObject(s Schema, b branch, object rawjson.Value, at *place) (found *problem) {
	var unknown []string
	given := map[string]bool{}
	for key, value := range object.Members() {
		name := key.Text()
		given[name] = true
		nodes := b.all("properties", name)
		isDeclared := nodes != nil
		if !isDeclared {
			nodes = b.undeclared(name)
		}
		member, here := Schema{allOf(nodes)}, at.member(name)
		if member.branches == nil {
			return &problem{describe: func() error { return fmt.Errorf("unknown argument %q%s", here, suggest.Hint(name, s.Names())) }}
		}
		if !isDeclared && b.hasProperties() && member.types() == nil && b.all("patternProperties") == nil && !s.Declares(name) {
			unknown = append(unknown, name)
			c.warnings = append(c.warnings, func() error {
				return fmt.Errorf("the schema has no argument %q%s", here, suggest.Hint(name, s.Names()))
			})
		}
		if found = found.join(c.check(member, value, here)); found.isFinal() {
			return found
		}
	}
	for _, name := range b.needs() {
		if !given[name] {
			given[name], found = true, found.join(&problem{missing: Missing{{Schema{[]branch{b}}, at.member(name), unknown}}})
		}
	}
	return found
}

// hasProperties reports whether the branch declares any property.
// It is false for "properties": {}, which schema generators write for an object that takes any key.
func (b branch) hasProperties() bool {
	return slices.ContainsFunc(b.all("properties"), func(n *node) bool { return n.Names() != nil })
}
