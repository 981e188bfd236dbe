package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEditsKeepEveryOtherByte(t *testing.T) {
	object := Value(`{ "z" : 1.10, "\u0061":[1, "]"], "z":"\\" }`)
	for got, want := range map[string]string{
		string(object.Get("z")):                           `"\\"`,
		string(object.Get("a")):                           `[1, "]"]`,
		string(object.With("a", Int(2))):                  `{ "z" : 1.10, "\u0061":2, "z":"\\" }`,
		string(object.With("z", Int(2))):                  `{ "z" : 2, "\u0061":[1, "]"], "z":2 }`,
		string(object.WithPath(Bool(true), "b", "c")):     `{ "z" : 1.10, "\u0061":[1, "]"], "z":"\\" ,"b":{"c":true}}`,
		string(object.Without("z")):                       `{"\u0061":[1, "]"]}`,
		string(Value("{\n\"a\": \"\\u00e9\"}").OneLine()): `{"a":"\u00e9"}`,
		Value(`"a\ud83d\ude00\n` + "\xff" + `"`).Text():   "a😀\n\xff",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNestingHasALimit(t *testing.T) {
	nested := func(depth int) []byte { return []byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	if _, err := Parse(nested(MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := Parse(nested(MaxDepth + 1)); !errors.Is(err, ErrTooDeep) {
		t.Errorf("got %v, want ErrTooDeep", err)
	}
}

// FuzzValue compares reading and editing with encoding/json, and runs them on invalid text too.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{"a":1,"b":{"a":"\\\""},"a":[{}]}`, `"\ud800\u0041\\"`, `{"a":`, `{"`, `"\u12`, ` [1 ,2] `} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _, _ = Value(text).Get("a", "b").Text(), Value(text).Without("a"), Value(text).Strings()
		outline := OutlineOf(text)
		v, err := Parse(text)
		if (err == nil) != json.Valid(text) {
			t.Fatalf("Parse says %v", err)
		}
		var members map[string]json.RawMessage
		var plain string
		switch {
		case err != nil || !utf8.Valid(text):
		case json.Unmarshal(text, &plain) == nil && plain != v.Text():
			t.Fatalf("Text is %q, want %q", v.Text(), plain)
		case v.Kind() == Object && json.Unmarshal(text, &members) == nil:
			for name, want := range members {
				edited := v.With(name, Int(7))
				if !bytes.Equal(v.Get(name), want) || !json.Valid(edited) || string(edited.Get(name)) != "7" || v.Without(name).Get(name) != nil {
					t.Fatalf("member %q is read or edited wrongly", name)
				}
			}
			if id := v.Get("id"); len(text) < maxOutlineString && id.Kind() == Number && !bytes.Equal(outline.Get("id"), id) {
				t.Fatalf("the outline %s has lost the id", outline)
			}
		}
	})
}
