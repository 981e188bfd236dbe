package schemadoc

import (
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func TestOnlySchemasAreTakenForSchemas(t *testing.T) {
	const document = `{"title":"root","default":{"title":"data"},"dependencies":{"a":["b"],"c":{"title":"dependent"}},
		"properties":{"not":{"title":"property","$ref":"#/components/a~1b"},"title":true},
		"items":[{"title":"first"}],"additionalItems":{"title":"rest","$ref":"#"},
		"components":{"a/b":{"title":"referred to"},"unused":{"title":"unknown"}}}`
	var titles []string
	for _, schema := range New[struct{}](rawjson.Value(document)).Schemas() {
		titles = append(titles, schema.Value("title").Text())
	}
	if got := strings.Join(titles, ","); got != "root,dependent,property,,first,rest,referred to" {
		t.Error(got)
	}
}
