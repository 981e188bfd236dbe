package rows

// This file maps column names to a tool's arguments.

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/cell"
)

// A column is a cell of a table's header, or the name of a member in a JSON row.
type column struct {
	name string
	key  args.Key
	// isSent is set if the column is passed to the tool, isExact if its name matched without respelling, and isJSON if its name ends in :=.
	isSent, isExact, isJSON bool
}

// column finds the argument that a column name refers to. If the tool declares no arguments, every name is accepted.
func (o *Options) column(name string) column {
	text, isJSON := strings.CutSuffix(strings.TrimSpace(name), ":=")
	c := column{name: name, isJSON: isJSON}
	if text == "" {
		return c
	}
	key, err := args.Locate(text, o.Schema)
	if c.isExact = err == nil && key.IsKnown; !c.isExact {
		key, err = args.Locate(o.respelled(text), o.Schema)
	}
	c.key, c.isSent = key, err == nil && key.IsKnown
	return c
}

// unescaped removes the leading apostrophe that stops a spreadsheet from evaluating a cell as a formula.
func (o *Options) unescaped(text string) string {
	if o.RawCells {
		return text
	}
	return cell.Unescape(text)
}

func (o *Options) isGiven(c column) bool {
	return slices.ContainsFunc(o.Given, func(given args.Key) bool { return given.Overlaps(c.key) })
}

// respelled rewrites each name in a key to the schema's spelling, ignoring case, spaces, _ and -.
// A name is rewritten only if exactly one property matches it.
func (o *Options) respelled(text string) string {
	s := o.Schema
	if name := o.soleLike(text, "", s); name != "" {
		return name
	}
	parts := strings.Split(text, ".")
	for i, part := range parts {
		base, _, _ := strings.Cut(part, "[")
		if name := o.soleLike(base, strings.Join(append(slices.Clip(parts[:i]), ""), "."), s); name != "" {
			parts[i] = name + part[len(base):]
		}
		inner, err := args.Locate(parts[i], s)
		if s = inner.Schema; err != nil {
			break
		}
	}
	return strings.Join(parts, ".")
}

// soleLike returns the only property of s that matches text after folding, or "" if none or several do.
// The folded names are cached under key, which is the path of s within the arguments.
func (o *Options) soleLike(text, key string, s schema.Schema) string {
	byFolded := o.folded[key]
	if byFolded == nil {
		byFolded = map[string]string{}
		for _, name := range s.Names() {
			if _, isTaken := byFolded[fold(name)]; isTaken {
				byFolded[fold(name)] = ""
			} else {
				byFolded[fold(name)] = name
			}
		}
		if len(o.folded) < maxRemembered {
			o.folded[key] = byFolded
		}
	}
	return byFolded[fold(text)]
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// settle resolves conflicts, so that each argument has only one column unless it is an array.
// An exact name wins over a respelled one, and a column is dropped if the command line already gives its argument.
func (o *Options) settle(columns []column) error {
	byKey := map[string]*column{}
	for i := range columns {
		c := &columns[i]
		if c.isSent = c.isSent && !o.isGiven(*c); !c.isSent {
			continue
		}
		switch first := byKey[c.key.Text]; {
		case first == nil:
			byKey[c.key.Text] = c
		case c.key.Schema.SaysArray():
		case c.isExact && !first.isExact:
			first.isSent, byKey[c.key.Text] = false, c
		case first.isExact && !c.isExact:
			c.isSent = false
		default:
			return fmt.Errorf("the columns %q and %q are both the argument %q; rename one", first.name, c.name, c.key.Text)
		}
	}
	return nil
}

// lacking returns the required arguments that neither a column nor an ARG gives.
func (o *Options) lacking(columns []column) (names []string) {
	given := map[string]bool{}
	for _, key := range o.Given {
		given[key.Top()] = true
	}
	for _, c := range columns {
		if c.isSent {
			given[c.key.Top()] = true
		}
	}
	for _, field := range o.Schema.Fields() {
		if field.Required && !given[field.Name] {
			names = append(names, field.Name)
		}
	}
	return names
}

func (o *Options) noteUnsent(names []string) {
	if names != nil {
		o.Note("these columns are not sent: " + quoted(names))
	}
}

func quoted(names []string) string {
	const most = 30
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, strconv.Quote(fmt.Sprintf("%.60s", name)))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
