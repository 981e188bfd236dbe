package args

import (
	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
	"strings"
)

// A Doubt is a word that is sent as text, although it looks like JSON for the array that is wanted.
type Doubt struct {
	Key, Text string
	// JSON is what was probably meant.
	JSON string
}

// Doubts returns those among the words.
func Doubts(list []Arg, s schema.Schema) (doubts []Doubt) {
	for _, word := range list {
		text := strings.TrimSpace(word.Text)
		if text != "null" && !strings.HasPrefix(text, "[") {
			continue
		}
		meant, err := rawjson.Parse([]byte(text))
		key, _ := Locate(word.Key, s) // Build refuses one that is too deep.
		if property := key.Schema; err == nil && property.SaysArray() && word.typed(property.Items()).Kind() == rawjson.String {
			if !property.Allows(meant.Kind()) {
				text = "[]"
			}
			doubts = append(doubts, Doubt{word.Key, word.Text, text})
		}
	}
	return doubts
}
