package rows

import (
	"fmt"
	"strings"
	"testing"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/wire/rawjson"
)

func TestAmbiguousRowsAreRefused(t *testing.T) {
	typed := schema.New(rawjson.Value(`{"properties":{"to":{"type":"string"},"id":{"anyOf":[{"type":"integer"},{"type":"null"}]}},"required":["to"]}`))
	for text, want := range map[string]string{
		"to,id\na,1.23E+15":               "rounded",
		"to,id\na,1.2345678901234568e+18": "rounded",
		"to,id\na,9007199254740992.0":     "rounded",
		"to,id\na,9007199254740993":       `{"to":"a","id":9007199254740993}`,
		"to,id\na,1700000000000001.0":     `{"to":"a","id":1700000000000001}`,
		"to,id\na,1e+06":                  `{"to":"a","id":1e+06}`,
		"to,id,x\n#general,1":             "may be a comment",
		"to,id,x\n\"#general\",1":         `{"to":"#general","id":1}`,
		"to,id,x\n# note, this\na,1":      `{"to":"a","id":1}`,
		"# of items,to\n1,a":              "if it is the header",
		"to\tid\nC:\\new\t1":              "may be escapes",
		"to\tid\nC:\\Users\\new\t1":       `{"to":"C:\\Users\\new","id":1}`,
		"to,id\nC:\\new,1":                `{"to":"C:\\new","id":1}`,
		"to,id\na,1.23457e+11":            "rounded",
	} {
		var got strings.Builder
		var row Row
		rows, err := Open(strings.NewReader(text), Options{Schema: typed, Limit: 1 << 10, Note: func(note string) { got.WriteString(note) }})
		if err == nil {
			row, err = rows.Next()
		}
		if fmt.Fprint(&got, string(row.Arguments), row.Err, err); !strings.Contains(got.String(), want) {
			t.Errorf("%q gives %s, which lacks %s", text, &got, want)
		}
	}
}

// FuzzRows checks that any input ends, and gives only rows that are JSON.
func FuzzRows(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,x\n", "\uFEFFTitle\r\n\r\na;b;c[0].d\r\n1;\"x\"\"\n\";2\r\n", "sep=\t\na\tb\n\t\n", `[{"a":1}, /* c */ {"b":"]"},]`, "{\"a\":1}\n{broken\n7",
	} {
		f.Add(seed)
	}
	typed := schema.New(rawjson.Value(`{"properties":{"a":{"type":"integer"},"b":{"type":"string"},"c":{"type":"array"}}}`))
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := Open(strings.NewReader(text), Options{Schema: typed, Limit: 1 << 10, Note: func(string) {}})
		for count := 0; err == nil; count++ {
			var row Row
			if row, err = rows.Next(); count > len(text) {
				t.Fatal("there are more rows than bytes")
			}
			if _, bad := rawjson.Parse(row.Arguments); err == nil && row.Err == nil && bad != nil {
				t.Fatalf("row %d is %s", row.Number, row.Arguments)
			}
			if _, bad := rawjson.Parse(row.Input); row.Input != nil && bad != nil {
				t.Fatalf("row %d was %s", row.Number, row.Input)
			}
		}
	})
}
