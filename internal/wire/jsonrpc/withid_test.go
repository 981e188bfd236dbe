package jsonrpc

import (
	"reflect"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func TestWithIDIsTheMessageParsedAgain(t *testing.T) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"m","params":{"id":2}}`,
		`{ "result" : [1], "error":null, "id" : "long one", "jsonrpc":"2.0" }`,
		`{"id":1,"error":{"code":1},"id":2}`,
		`{"method":"m"}`,
	} {
		for _, id := range []rawjson.Value{rawjson.Int(7), rawjson.Quote("a longer one still")} {
			got := index(rawjson.Value(text)).WithID(id)
			if want := index(rawjson.Value(text).With("id", id)); !reflect.DeepEqual(got, want) {
				t.Errorf("%s under %s: got %+v, want %+v", text, id, got, want)
			}
		}
	}
}
