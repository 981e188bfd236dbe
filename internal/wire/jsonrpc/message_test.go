package jsonrpc

import (
	"encoding/json"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func TestKeysSurviveRespelling(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{{`1.0`, `1`, true}, {`"\u00e9"`, `"é"`, true}, {`"1"`, `1`, false}, {`9007199254740993`, `9007199254740992`, false}} {
		if (Key(rawjson.Value(c.a)) == Key(rawjson.Value(c.b))) != c.same {
			t.Errorf("%s and %s: want same = %v", c.a, c.b, c.same)
		}
	}
}

// FuzzEnvelope checks that whatever arrives can be answered, and renumbered, in valid JSON.
func FuzzEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"a","params":{}}`, `[{"jsonrpc":"2.0","id":"a","result":1},7]`,
		`{"jsonrpc":"2.0","id":null,"error":"x"}`, `{"id":"\u12`, `{"result":NaN,"id":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if answer := NewResponse(FromOutline(rawjson.OutlineOf(text)).ID, nil, MethodNotFound("x")); !json.Valid(answer.Raw) {
			t.Fatalf("invalid answer %s", answer.Raw)
		}
		messages, _, _ := Split(text)
		for _, m := range messages {
			if !m.Valid() {
				continue
			}
			renumbered := m.WithID(rawjson.Int(7))
			if !json.Valid(renumbered.Raw) || string(renumbered.ID) != "7" || renumbered.Method != m.Method || string(renumbered.Params) != string(m.Params) {
				t.Fatalf("%s became %s", m.Raw, renumbered.Raw)
			}
			if _, err := m.Outcome(); err != nil && string(EncodeError(err)) != string(m.Error) {
				t.Fatalf("the error of %s was changed", m.Raw)
			}
		}
	})
}
