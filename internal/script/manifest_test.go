package script

import (
	"slices"
	"strings"
	"testing"

	"mcpq/internal/rawjson"
)

// FuzzManifest checks that any text is either a manifest or an error with a place. It runs no command.
func FuzzManifest(f *testing.F) {
	for _, seed := range []string{
		`{"tools":{"a":{"command":["x","{b}"],"inputSchema":{"properties":{"b":{"default":1}}},"timeout":1}}}`,
		"// c\n{\"templates\":{\"a://{b}\":{\"file\":\"d/{b}\",\"arguments\":{\"b\":{\"enum\":[\"c\"]}}},},}",
		`{"prompts":{"a":{"text":"{{b}}","arguments":{"b":7}}},"maxOutput":"1x"}`, `[`, ` 7`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := parse("m.json", text, new(slots))
		if err != nil && !strings.HasPrefix(err.Error(), "m.json: ") {
			t.Fatalf("%v names no file", err)
		}
		if err == nil {
			if _, err := rawjson.Encode(m.catalog.Tools); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func FuzzValuesStayOneWord(f *testing.F) {
	for _, seed := range []string{"$(id)", "; rm x", "{other}", "--help", "../../x", "a b", ""} {
		f.Add(seed)
	}
	c, err := new(runner).command(commandSpec{Command: []string{"x", "{value}", "--", "<{value}>"}}, []string{"value", "other"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value string) {
		value = rawjson.Quote(value).Text()
		spec, err := c.spec(rawjson.NewObject().WithText("value", value).WithText("other", "secret"))
		refused := strings.HasPrefix(value, "-") || strings.Contains(value, "\x00")
		if (err != nil) != refused || !refused && !slices.Equal(spec.Argv, []string{"x", value, "--", "<" + value + ">"}) {
			t.Fatalf("%q gave %q and %v", value, spec.Argv, err)
		}
	})
}
