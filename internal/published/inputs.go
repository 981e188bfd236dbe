package published

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/config"
)

// This file collects the values that a published server needs from the user, such as API keys.

// An Input is one value that the user can supply.
type Input struct {
	Name, Description string
	// Default is in the syntax of a config entry, so it may contain ${...} references.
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

// Inputs resolves each input from --set, a prompt or its default. It caches the values, so that the user is asked only once.
type Inputs struct {
	// Given has the KEY=VALUE words of --set.
	Given []string
	// Ask, if set, prompts the user for one value. An empty answer means no value.
	Ask func(Input) (string, error)
	// Store records a new secret, and returns the reference to write in the entry instead of the value.
	Store func(label, value string) string

	values  map[string][]string
	missing []Input
	err     error
}

// isReference reports whether a value contains a reference to a variable or a secret, such as ${NAME} or ${secret:NAME}.
func isReference(value string) bool {
	return regexp.MustCompile(`\$\{(secret:|env:)?[\w.-]+(:-[^{}]*)?\}`).MatchString(value)
}

// hasStrayReference reports whether a value has a reference to an unset variable amid other text. That may be part of a password.
func hasStrayReference(value string) bool {
	match := regexp.MustCompile(`\$\{([\w.-]+)\}`).FindStringSubmatch(value)
	return match != nil && os.Getenv(match[1]) == "" && !slices.Contains(strings.Fields(value), match[0])
}

// get returns an input's values, in the syntax of a config entry.
func (in *Inputs) get(input Input) []string {
	values := in.supplied(input)
	isEmptyOnPurpose := values != nil && !input.IsSecret // An empty secret is more likely a variable that the shell did not have.
	if values == nil {
		values = input.Default
	}
	isListed := slices.ContainsFunc(in.missing, func(other Input) bool { return other.Name == input.Name })
	if input.IsRequired && strings.Join(values, "") == "" && !isEmptyOnPurpose && !isListed {
		in.missing = append(in.missing, input)
	}
	return values
}

// supplied returns the values that the user gives for an input's name, or nil. Inputs that share a name share these, but not their defaults.
func (in *Inputs) supplied(input Input) []string {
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
	if in.values == nil {
		in.values = map[string][]string{}
	}
	in.values[input.Name] = values
	return values
}

// isNamed reports whether a --set key matches an input's name, ignoring leading dashes.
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
	if input.IsSecret && hasStrayReference(value) {
		in.fail(fmt.Errorf(`the input %s has "${" in it, and names no variable that is set; if that is part of the secret, store it with "mcpq secret set NAME" and give '${secret:NAME}'`, input.Name))
	}
	if isReference(value) || value == "" {
		return value
	}
	if err := input.check(value); err != nil {
		in.fail(fmt.Errorf("the input %s %w", input.Name, err))
	}
	if input.Format == Path && !filepath.IsAbs(value) { // Store an absolute path, since the entry may be used from any folder.
		if rest, isInHome := strings.CutPrefix(value, "~/"); isInHome {
			return "${userHome}/" + config.Literal(rest)
		}
		value, _ = filepath.Abs(value) // Abs fails only without a current folder, where a relative path has no meaning.
	}
	if input.IsSecret {
		return in.Store(strings.TrimLeft(input.Name, "-"), value)
	}
	return config.Literal(value)
}

// check validates a value. Its errors never include the value, which may be a secret.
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

// check reports invalid --set words, input errors and missing required inputs. Call it after the source has requested all its inputs.
func (in *Inputs) check() error {
	names := slices.Sorted(maps.Keys(in.values))
	for _, word := range in.Given {
		key, _, isPair := strings.Cut(word, "=")
		if !isPair {
			return fault.Usage.Errorf("--set takes KEY=VALUE") // The word is not shown, since it may be a secret.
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

// Visible escapes the non-printing characters in untrusted text, including line breaks, so that they cannot hide or reorder what is shown.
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
