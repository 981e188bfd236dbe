// Package spelling converts between a server's tool and argument names and the subcommands and flags of "mcpq run".
package spelling

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// Match returns the names that a word may refer to.
// It tries an exact match first, then treats "-" and "_" as equal, and finally ignores case, "-" and "_" altogether.
func Match(word string, names []string) (matches []string) {
	if slices.Contains(names, word) {
		return []string{word}
	}
	dashed := func(name string) string { return strings.ReplaceAll(name, "_", "-") }
	bare := func(name string) string { return strings.ToLower(strings.ReplaceAll(dashed(name), "-", "")) }
	for _, fold := range []func(string) string{dashed, bare} {
		wanted := fold(word)
		for _, name := range names {
			if fold(name) == wanted && !slices.Contains(matches, name) {
				matches = append(matches, name)
			}
		}
		if matches != nil {
			break
		}
	}
	return matches
}

// Of returns the spelling that help shows for each name: lower case with hyphens.
// A name is left unchanged if that spelling would be ambiguous.
func Of(names []string) []string {
	spelled, counts := make([]string, len(names)), map[string]int{}
	for i, name := range names {
		spelled[i] = hyphenated(name)
		counts[strings.ReplaceAll(spelled[i], "-", "")]++
	}
	for i, word := range spelled {
		if counts[strings.ReplaceAll(word, "-", "")] > 1 || word == "" {
			spelled[i] = names[i]
		}
	}
	return spelled
}

// hyphenated converts a name to lower case with hyphens. It keeps "__", which separates a group member's name from its tool's name.
func hyphenated(name string) string {
	var word strings.Builder
	previous := ' '
	for _, r := range strings.TrimLeft(name, "-_") {
		if unicode.IsUpper(r) && (unicode.IsLower(previous) || unicode.IsDigit(previous)) {
			word.WriteByte('-')
		}
		word.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.NewReplacer("__", "__", "_", "-").Replace(word.String())
}

// Key returns the argument key for a flag, which is given without its leading dashes. It returns "" if there is no such argument.
func Key(flag string, input schema.Schema) (key string, err error) {
	key, isKnown := respell(flag, input, func(word string, names []string) (name, spelled string) {
		matches := Match(word, names)
		if len(matches) > 1 {
			err = fmt.Errorf("--%s could be any of %q; write the name exactly", flag, matches)
		}
		return cmp.Or(matches...), cmp.Or(matches...)
	})
	if !isKnown {
		return "", nil
	}
	return key, err
}

// Flag returns the flag, with its dashes, for an argument's key.
func Flag(key string, input schema.Schema) string {
	flag, isKnown := respell(key, input, func(word string, names []string) (name, spelled string) {
		if i := slices.Index(names, word); i >= 0 {
			return word, Of(names)[i]
		}
		return "", ""
	})
	if !isKnown {
		return "--" + key
	}
	return "--" + flag
}

// respell replaces each name in a path such as a.b[0].c.
// For each word, find returns the matching declared name and the text to write in its place, or "" if no name matches.
func respell(path string, s schema.Schema, find func(word string, names []string) (name, spelled string)) (_ string, isKnown bool) {
	const deepest = 64
	parts, indexes := strings.SplitN(path, ".", deepest), regexp.MustCompile(`(\[\d+\])*$`)
	for n := len(parts); n > 0; n-- { // A declared name may have dots in it.
		whole, suffix := strings.Join(parts[:n], "."), ""
		name, spelled := find(whole, s.Names())
		if name == "" {
			suffix = indexes.FindString(whole)
			name, spelled = find(strings.TrimSuffix(whole, suffix), s.Names())
		}
		if name == "" {
			continue
		}
		if n == len(parts) {
			return spelled + suffix, true
		}
		inner, _ := args.Locate(name+suffix, s) // Locate fails only for deep nesting, and this is a single name.
		rest := strings.Join(parts[n:], ".")
		if respelled, isKnown := respell(rest, inner.Schema, find); isKnown {
			return spelled + suffix + "." + respelled, true
		}
		return spelled + suffix + "." + rest, inner.Schema.TakesAnyKey()
	}
	return "", false
}

// IsSwitch reports whether an argument is a boolean flag, given as --x or --no-x.
func IsSwitch(s schema.Schema) bool {
	return s.Allows(rawjson.Boolean) && !s.Allows(rawjson.String) && !s.Allows(rawjson.Number) && !s.SaysArray()
}

// Words returns the flags that produce an object of arguments. A value that no flag can express stays an ARG word, such as k:=JSON.
func Words(object rawjson.Value, input schema.Schema) (words []string) {
	plain := args.Words(object, input)
	if len(plain) > 0 && plain[0] == "--args" {
		return []string{"--mcpq-args", plain[1]}
	}
	for _, word := range plain {
		key, value, _ := strings.Cut(word, "=")
		flag := Flag(key, input)
		located, _ := args.Locate(key, input) // args.Words has already checked the key.
		back, _ := Key(flag[2:], input)       // An ambiguous flag is not used if it gives a different key.
		negated, _ := Key("no-"+flag[2:], input)
		switch {
		case back != key || strings.HasPrefix(flag, "--mcpq-"):
			words = append(words, word)
		case IsSwitch(located.Schema) && value == "true":
			words = append(words, flag)
		case IsSwitch(located.Schema) && value == "false" && negated == "":
			words = append(words, "--no-"+flag[2:])
		case IsSwitch(located.Schema) || strings.HasPrefix(value, "-"):
			words = append(words, flag+"="+value)
		default:
			words = append(words, flag, value)
		}
	}
	return words
}
