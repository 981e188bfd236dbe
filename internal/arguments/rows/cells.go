package rows

// This file converts a table's cells to the types that the schema asks for.

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/base/suggest"
	"mcpq/internal/wire/rawjson"
)

func (t *table) arguments(number int, cells []string) (rawjson.Value, error) {
	var tree args.Tree
	for i, c := range t.header.columns {
		value, err := t.value(c, t.words(i, cells))
		if err == nil && value != nil {
			err = tree.Set(c.key, value)
		}
		if err != nil {
			return nil, t.cellError(number, i, err)
		}
	}
	arguments, err := tree.Over(nil)
	if err != nil {
		return nil, fmt.Errorf("row %d: %w", number, err)
	}
	return arguments, nil
}

// words returns the non-empty cells of a column and of the later columns that have the same key.
func (t *table) words(first int, cells []string) (words []string) {
	for _, i := range t.sameKey[first] {
		if i < len(cells) && cells[i] != "" {
			words = append(words, cells[i])
		}
	}
	return words
}

// value converts the cells for one argument to JSON. It returns nil if there is nothing to send.
func (t *table) value(c column, texts []string) (rawjson.Value, error) {
	if texts == nil {
		return nil, nil
	}
	if c.isJSON {
		value, err := rawjson.Parse([]byte(texts[0]))
		return value.OneLine(), err
	}
	s, words := c.key.Schema, make([]args.Arg, len(texts))
	each := s
	if s.SaysArray() {
		if array, err := rawjson.Parse([]byte(texts[0])); err == nil && len(texts) == 1 && array.Kind() == rawjson.Array && !s.Allows(rawjson.String) && s.IsValid(array) {
			return array.OneLine(), nil // A single cell may hold a whole array as JSON.
		}
		each = s.Items()
	}
	for i, text := range texts {
		if text = strings.TrimSpace(text); !t.NoCheck && t.mayMarkThousands(text, each) {
			return nil, fmt.Errorf("%q is ambiguous, since the point may mark decimals or thousands; write %s0 or %s", text, text, strings.Replace(text, ".", "", 1))
		}
		if !t.NoCheck && mayBeRounded(text, each) {
			return nil, fmt.Errorf("%s looks like a long number that a spreadsheet has rounded; format the column as text there", text)
		}
		words[i].Text = tidied(texts[i], each)
	}
	value, err := args.Value(words, s)
	if err != nil || t.NoCheck {
		return value, err
	}
	if value.Kind() != rawjson.Array {
		return value, checkCell(value, s)
	}
	for element := range value.Elements() {
		err = cmp.Or(err, checkCell(element, each))
	}
	return value, err
}

// mayMarkThousands reports whether a number such as 1.250 could mean 1250. It could if the tool wants an integer, or if the table has
// semicolons, which spreadsheets use in the countries where the point marks thousands.
func (t *table) mayMarkThousands(text string, s schema.Schema) bool {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	isGrouped := len(fraction) == 3 && whole != "" && len(whole) <= 3 && whole[0] != '0' && strings.Trim(whole+fraction, "0123456789") == ""
	return isGrouped && !s.Allows(rawjson.String) && s.Allows(rawjson.Number) && (s.WantsInteger() || t.header.separator == ';')
}

// mayBeRounded reports whether an integer is written in a way that may have lost digits. Spreadsheets write E+ when they show
// only the first few digits. Other programs write a float, and an exponent may then hide digits that were cut.
func mayBeRounded(text string, s schema.Schema) bool {
	if !strings.ContainsAny(text, ".eE") || !s.WantsInteger() || s.Allows(rawjson.String) {
		return false
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false
	}
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(text), "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	size := math.Abs(number)
	hidesDigits := fraction != "" && size >= math.Pow10(len(fraction)+1)
	return strings.Contains(text, "E+") || size >= 1<<53 || hasExponent && (hidesDigits || size >= 1e15)
}

// tidied trims whitespace and normalizes spreadsheet spellings such as TRUE, unless the schema allows a string.
func tidied(text string, s schema.Schema) string {
	if s.Allows(rawjson.String) {
		return text
	}
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return strings.ToLower(text)
	}
	return withoutZeroFraction(text, s)
}

// withoutZeroFraction turns 1200.0 into 1200 if the schema wants an integer. pandas writes integers that way in a column with missing values.
func withoutZeroFraction(text string, s schema.Schema) string {
	whole, fraction, hasPoint := strings.Cut(text, ".")
	if hasPoint && fraction != "" && strings.Trim(fraction, "0") == "" && whole != "" && strings.Trim(whole, "-0123456789") == "" && s.WantsInteger() {
		return whole
	}
	return text
}

func checkCell(value rawjson.Value, s schema.Schema) error {
	text := value.Display()
	if s.IsValid(value) || value.Kind() == rawjson.Object {
		return nil
	}
	if choices := s.Choices(); choices != nil {
		return fmt.Errorf("%.60q is not one of the choices%s", text, suggest.Hint(text, choices))
	}
	if value.Kind() == rawjson.String && s.Allows(rawjson.Number) {
		return notANumber(text)
	}
	return fmt.Errorf("it must be %s, not %.60q", s.TypeName(), text)
}

func notANumber(text string) error {
	cause := "is not a number; write only digits, with a decimal point if needed"
	switch {
	case regexp.MustCompile(`^-?[\d.]+(,[\d.]+)+$`).MatchString(text):
		cause = "is ambiguous, since a comma may mark decimals or thousands; write 1.5 or 1500"
	case regexp.MustCompile(`^-?0\d+$`).MatchString(text):
		cause = "would lose its leading zeros, because the tool wants a number; remove them if that is acceptable"
	}
	return fmt.Errorf("%.60q %s", text, cause)
}
