// Package suggest finds what a mistyped word was probably meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
)

const (
	maxListed = 8
	maxLength = 200
)

// Hint returns a suffix for an error message about an unknown word. It suggests the nearest known word, or else lists the known
// words if there are few. Otherwise it is empty.
func Hint(word string, known []string) string {
	if nearest := Nearest(word, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	if len(known) == 0 || len(known) > maxListed {
		return ""
	}
	return "; choose from: " + strings.Join(known, ", ")
}

// Nearest returns the known word that is closest to word, if any is close.
func Nearest(word string, known []string) string {
	if word == "" || len(word) > maxLength {
		return ""
	}
	word = strings.ToLower(word)
	nearest, least := "", min(len(word)/3+2, len(word))
	for _, candidate := range known {
		lower := strings.ToLower(candidate[:min(len(candidate), maxLength)])
		distance := smetrics.WagnerFischer(word, lower, 1, 1, 1)
		if len(word) > 2 && strings.HasPrefix(lower, word) {
			distance = min(distance, 2)
		}
		if len(word) > 2 && (strings.HasSuffix(lower, "_"+word) || strings.HasSuffix(lower, "-"+word) || strings.HasSuffix(lower, "."+word)) {
			distance = min(distance, 1) // Many servers give every name the same prefix, as in browser_click.
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// CheckChoice fails unless a value is one of the choices.
func CheckChoice(value string, choices []string) error {
	if !slices.Contains(choices, value) {
		return fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
	}
	return nil
}
