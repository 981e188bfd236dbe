package search

import (
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"readTextFile":     "read Text File",
		"HTTPServer_v2":    "HTTP Server v 2",
		"list-URLs, now!":  "list URLs now",
		"größe ändern":     "größe ändern",
		"查天气API":           "查天 查 天气 天 气 API",
		"bad \xff bytes 天": "bad bytes 天",
	} {
		var words []string
		eachWord(text, func(word string) { words = append(words, word) })
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestRank(t *testing.T) {
	var tools []rawjson.Value
	for _, tool := range [][2]string{
		{"notes", "Says which files were deleted, at length and with much else besides"},
		{"deleteFile", "Takes a path away"},
		{"forecast", "查询城市天气"},
		{"stockquotes", "Prices of shares"},
		{"the", "Has an unlucky name"},
		{"agenda", "Reads the calendar"},
	} {
		tools = append(tools, rawjson.NewObject().WithText("name", tool[0]).WithText("description", tool[1]))
	}
	tools = append(tools, rawjson.Value(`{"name":"run","server":"postgres","inputSchema":{"properties":{"sqlText":{}}}}`))
	for query, want := range map[string]string{
		"please delete my files": "deleteFile notes",
		"removing":               "deleteFile notes",
		"明天的天气怎么样":               "forecast",
		"stock":                  "stockquotes",
		"calender":               "agenda",
		"postgres":               "run",
		"SQL":                    "run",
		"the":                    "the agenda",
		"zebra":                  "",
		"":                       "",
	} {
		var names []string
		for _, tool := range Rank(tools, query, 2) {
			names = append(names, tool.Get("name").Text())
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestFirstSentence(t *testing.T) {
	for description, want := range map[string]string{
		"Reads a file. Use it often.":       "Reads a file.",
		"Reads v1.2, e.g. A or B. More.":    "Reads v1.2, e.g. A or B.",
		"\n  Wrapped over\r\n  lines\n\nNo": "Wrapped over lines",
		"No stop\nArgs:\n  x":               "No stop",
		"查天气。还有更多。":                         "查天气。",
		strings.Repeat("é", 300):            strings.Repeat("é", maxSentence-1) + "…",
	} {
		if got := FirstSentence(rawjson.NewObject().WithText("description", description)); got != want {
			t.Errorf("%q: got %q, want %q", description, got, want)
		}
	}
}
