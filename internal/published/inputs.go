package published

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
)

// This file gets the values that a source leaves to the user.

// An Input is one such value.
type Input struct {
	Name, Description string
	// Default is written as in an entry.
	Default                          []string
	Choices                          []string
	IsRequired, IsSecret, IsRepeated bool
	Format                           Format
	// Min and Max bound a number, if they are set.
	Min, Max *float64
}

// A Format says which values an input takes. The zero value is any text.
type Format string

// The formats.
const (
	Number  Format = "number"
	Boolean Format = "boolean"
	Path    Format = "filepath"
)

// Inputs give each input its values, once.
type Inputs struct {
	// Given has the KEY=VALUE words of --set.
	Given []string
	// Ask, if set, asks a person for one value. An empty answer is none.
	Ask func(Input) (string, error)
	// Store returns the reference to a new secret.
	Store func(label, value string) string

	values  map[string][]string
	missing []Input
	err     error
}

// isReference matches a value in which the user has written a variable or a secret.
func isReference(value string) bool {
	return regexp.MustCompile(`\$\{(secret:|env:)?[\w.-]+(:-[^{}]*)?\}`).MatchString(value)
}

// get returns an input's values as an entry writes them.
func (in *Inputs) get(input Input) []string {
	if values, isKnown := in.values[input.Name]; isKnown {
		return values
	}
	values := in.given(input.Name)
	for isWanted := values == nil && in.Ask != nil && in.err == nil; isWanted; {
		value, err := in.Ask(input)
		if in.err = err; value != "" {
			values = append(values, value)
		}
		isWanted = err == nil && value != "" && input.IsRepeated
	}
	if len(values) > 1 && !input.IsRepeated {
		in.fail(fmt.Errorf("the input %s takes one value, and --set gives it %d", input.Name, len(values)))
	}
	for i, value := range values {
		values[i] = in.written(input, value)
	}
	if values == nil {
		values = input.Default
	}
	if input.IsRequired && strings.Join(values, "") == "" {
		in.missing = append(in.missing, input)
	}
	if in.values == nil {
		in.values = map[string][]string{}
	}
	in.values[input.Name] = values
	return values
}

// isNamed takes a flag's name with or without its dashes.
func isNamed(key, name string) bool { return strings.TrimLeft(key, "-") == strings.TrimLeft(name, "-") }

func (in *Inputs) given(name string) (values []string) {
	for _, word := range in.Given {
		if key, value, _ := strings.Cut(word, "="); isNamed(key, name) {
			values = append(values, value)
		}
	}
	return values
}

func (in *Inputs) written(input Input, value string) string {
	if isReference(value) || value == "" {
		return value
	}
	if err := input.check(value); err != nil {
		in.fail(fmt.Errorf("the input %s %w", input.Name, err))
	}
	if input.Format == Path && !filepath.IsAbs(value) { // The entry is used from any folder.
		if rest, isInHome := strings.CutPrefix(value, "~/"); isInHome {
			return "${userHome}/" + config.Literal(rest)
		}
		value, _ = filepath.Abs(value) // Without a current folder, no relative path can be meant.
	}
	if input.IsSecret {
		return in.Store(strings.TrimLeft(input.Name, "-"), value)
	}
	return config.Literal(value)
}

// check does not quote the value, which may be a secret.
func (input Input) check(value string) error {
	number, notANumber := strconv.ParseFloat(value, 64)
	switch {
	case input.Choices != nil && !slices.Contains(input.Choices, value):
		return fmt.Errorf("must be one of: %s", strings.Join(input.Choices, ", "))
	case input.Format == Boolean && value != "true" && value != "false":
		return errors.New("must be true or false")
	case input.Format != Number:
		return nil
	case notANumber != nil:
		return errors.New("must be a number")
	case input.Min != nil && number < *input.Min:
		return fmt.Errorf("must be at least %g", *input.Min)
	case input.Max != nil && number > *input.Max:
		return fmt.Errorf("must be at most %g", *input.Max)
	default:
		return nil
	}
}

func (in *Inputs) fail(err error) { in.err = cmp.Or(in.err, fault.Usage.Wrap(err)) }

// check is called once the source has asked for all that it needs.
func (in *Inputs) check() error {
	names := slices.Sorted(maps.Keys(in.values))
	for _, word := range in.Given {
		key, _, isPair := strings.Cut(word, "=")
		if !isPair {
			return fault.Usage.Errorf("--set takes KEY=VALUE") // Showing the word might show a secret.
		}
		if !slices.ContainsFunc(names, func(name string) bool { return isNamed(key, name) }) {
			return fault.Usage.Errorf("--set: the source has no input %q; it has %s. To set another variable, use --env", key, cmp.Or(Visible(strings.Join(names, ", ")), "none"))
		}
	}
	if in.err != nil || in.missing == nil {
		return in.err
	}
	lines := []string{"the server needs these inputs:"}
	for _, input := range in.missing {
		lines = append(lines, Visible(fmt.Sprintf("  --set %s=VALUE  %.200s", input.Name, input.Description)))
	}
	return fault.Usage.Wrap(errors.New(strings.Join(lines, "\n")))
}

// Visible spells out each character of a stranger's text that could hide or rearrange what is shown, line breaks included.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return shown.String()
}
