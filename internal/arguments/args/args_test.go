package args

import (
	"encoding/json"
	"strings"
	"testing"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

func TestEachElementOfATupleHasItsOwnType(t *testing.T) {
	tuple := schema.New(rawjson.Value(`{"properties":{"t":{"anyOf":[{"type":"array","prefixItems":[{"type":"integer"},{"type":"string"}]},{"type":"null"}]}}}`))
	object, err := Build(nil, []Arg{{Key: "t", Text: "1"}, {Key: "t", Text: "2"}}, tuple)
	if string(object) != `{"t":[1,"2"]}` {
		t.Errorf("got %s and %v", object, err)
	}
}

// FuzzWords checks that any words and any schema give valid JSON or an error,
// and that a string property always gets its text untouched.
func FuzzWords(f *testing.F) {
	const typed = `{"properties":{"a":{"type":"array","items":{"$ref":"#"}},"b.c":{"anyOf":[{"type":"integer"},{"const":"x"}]}}}`
	for _, words := range []string{"a=1 a=2 b.c=01", "a.b.c=x a:={}", `k:=[1,"2"] .=. =`, "a..b=é"} {
		f.Add(words, typed)
	}
	f.Fuzz(func(t *testing.T, words, document string) {
		if strings.Contains(words, "@") { // which would read a file
			return
		}
		if list, err := new(Source).Parse([]string{"s=" + words}); err == nil {
			if object, _ := Build(nil, list, schema.New(rawjson.Value(`{"properties":{"s":{"type":"string"}}}`))); !object.Get("s").Is(words) {
				t.Fatalf("%q became %s", words, object)
			}
		}
		root, _ := rawjson.Parse([]byte(document))
		list, err := new(Source).Parse(strings.Fields(words))
		if err != nil {
			return
		}
		if object, err := Build(nil, list, schema.New(root)); err == nil {
			if _, _ = schema.New(root).Check(object); !json.Valid(object) {
				t.Fatalf("%q gave %s", words, object)
			}
		}
	})
}
