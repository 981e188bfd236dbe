package args

import (
	"strings"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

// A LikelyMistake is a likely mistake: a k=v word for an array argument whose value looks like JSON, but is sent as a string.
type LikelyMistake struct {
	Key, Text string
	// JSON is what was probably meant.
	JSON string
}

// LikelyMistakes returns a LikelyMistake for each word that has this mistake.
func LikelyMistakes(list []Arg, s schema.Schema) (doubts []LikelyMistake) {
	for _, word := range list {
		text := strings.TrimSpace(word.Text)
		if text != "null" && !strings.HasPrefix(text, "[") {
			continue
		}
		meant, err := rawjson.Parse([]byte(text))
		key, _ := Locate(word.Key, s) // Build reports a key that is nested too deeply.
		if property := key.Schema; err == nil && property.SaysArray() && word.typed(property.Items()).Kind() == rawjson.String {
			if !property.Allows(meant.Kind()) {
				text = "[]"
			}
			doubts = append(doubts, LikelyMistake{word.Key, word.Text, text})
		}
	}
	return doubts
}
