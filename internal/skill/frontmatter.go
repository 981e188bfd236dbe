package skill

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/base/units"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// These limit the cost of parsing. maxFrontmatter also limits how much data YAML aliases may expand to.
const (
	maxFrontmatter = 32 << 10
	maxNesting     = 64
)

// frontmatterOf returns a MainFile's frontmatter as JSON. The frontmatter is the YAML between two "---" lines at the start of the file.
func frontmatterOf(file []byte) (rawjson.Value, error) {
	text, isClosed := "", false
	if first, rest, _ := strings.Cut(strings.TrimPrefix(string(file), "\uFEFF"), "\n"); strings.TrimSpace(first) == "---" {
		text, isClosed = untilDashes(rest)
	}
	switch {
	case !isClosed:
		return nil, errors.New(`it does not begin with frontmatter, between two lines of "---"`)
	case len(text) > maxFrontmatter || textfile.Nesting([]byte(text)) > maxNesting:
		return nil, fmt.Errorf("its frontmatter may have up to %s and %d levels", units.FormatSize(maxFrontmatter), maxNesting)
	}
	fields, err := fromYAML(text)
	if err == nil && fields.Kind() != rawjson.Object {
		err = errors.New("it has no fields")
	}
	if err != nil {
		return nil, fmt.Errorf("its frontmatter: %w", err)
	}
	return fields, nil
}

// untilDashes returns the text before the closing "---".
// It adds an empty line in place of the opening "---", so that YAML errors have the file's line numbers.
func untilDashes(text string) (before string, found bool) {
	var kept bytes.Buffer
	for line := range strings.Lines(text) {
		if strings.TrimRight(line, " \t\r\n") == "---" {
			return "\n" + kept.String(), true
		}
		kept.WriteString(strings.TrimRight(line, "\r\n") + "\n")
	}
	return "", false
}

// checkFrontmatter compares a MainFile's frontmatter with the frontmatter listed in its entry, field by field.
func checkFrontmatter(file []byte, listed rawjson.Value) error {
	actual, err := frontmatterOf(file)
	if err != nil {
		return err
	}
	shown := func(v rawjson.Value) string { return cmp.Or(string(v), "nothing") }
	for _, name := range slices.Concat(actual.Names(), listed.Names()) {
		if !rawjson.Equal(rounded(actual.Get(name)), rounded(listed.Get(name))) {
			return fmt.Errorf("its frontmatter has %.80s for %q, and %.80s was listed", shown(actual.Get(name)), name, shown(listed.Get(name)))
		}
	}
	return nil
}

// rounded rounds every number in a value to a float64, as a server written in JavaScript does.
func rounded(v rawjson.Value) rawjson.Value {
	return v.MapScalars(func(scalar rawjson.Value) rawjson.Value {
		if f := scalar.Float(); scalar.Kind() == rawjson.Number && !math.IsInf(f, 0) {
			return strconv.AppendFloat(nil, f, 'g', -1, 64)
		}
		return scalar
	})
}
