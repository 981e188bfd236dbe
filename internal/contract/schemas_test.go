package contract

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"mcpq/internal/wire/rawjson"
)

func changesOf(s side, before, after string) []Change {
	return diffSchemas(s, sortedSchema(rawjson.Value(before).Sorted()), sortedSchema(rawjson.Value(after).Sorted()))
}

func worstOf(changes []Change) (worst Class) {
	for _, change := range changes {
		if change.Class.AtLeast(worst) {
			worst = change.Class
		}
	}
	return worst
}

func TestAChangeIsJudgedByItsMeaning(t *testing.T) {
	const tree = `{"$ref":"#/$defs/%[1]s","$defs":{"%[1]s":{"type":"object","properties":{"next":{"$ref":"#/$defs/%[1]s"},"n":{"type":"%[2]s"}}}}}`
	for _, c := range []struct {
		before, after     string
		asInput, asOutput Class
	}{
		{`{"required":["a","b"],"enum":[1,2]}`, `{"enum":[2,1.0],"required":["b","a"]}`, "", ""},
		{`{"default":[10.0],"minimum":1e1}`, `{"default":[10],"minimum":10}`, "", ""},
		{`{"enum":["a","b"]}`, `{"anyOf":[{"const":"a"},{"const":"b"}]}`, "", ""},
		{`{"enum":["a","b"]}`, `{"anyOf":[{"const":"a"},{"const":"c"}]}`, Breaking, Breaking},
		{`{"type":["string","null"]}`, `{"anyOf":[{"type":"null"},{"type":"string"}]}`, "", ""},
		{`{"type":"string","title":"T"}`, `{"allOf":[{"$ref":"#/$defs/s"}],"title":"T","$defs":{"s":{"type":"string"}}}`, "", ""},
		{fmt.Sprintf(tree, "A", "integer"), fmt.Sprintf(tree, "B", "integer"), "", ""},
		{fmt.Sprintf(tree, "A", "integer"), fmt.Sprintf(tree, "A", "number"), Safe, Breaking},
		{`{"type":"string"}`, `{"anyOf":[{"type":"null"},{"type":"string"}]}`, Safe, Breaking},
		{`{"enum":["a","b"]}`, `{"const":"a"}`, Breaking, Safe},
		{`{"maximum":9007199254740993}`, `{"maximum":9007199254740992}`, Breaking, Safe},
		{`{"exclusiveMinimum":1}`, `{"minimum":1}`, Safe, Breaking},
		{`{"required":["a"]}`, `{}`, Safe, Breaking},
		{`{"properties":{"a":{}}}`, `{}`, Breaking, Breaking},
		{`{"additionalProperties":false}`, `{"properties":{"a":{"type":"string"}},"additionalProperties":false}`, Safe, Notice},
		{`{}`, `{"properties":{"a":{"type":"string"}}}`, Notice, Safe},
		{`{"items":{"default":1}}`, `{"items":{"default":2}}`, Notice, Notice},
		{`{"default":{"enum":[1,2]}}`, `{"default":{"enum":[2,1]}}`, Notice, Notice},
		{`{"pattern":"a"}`, `{"pattern":"b"}`, Notice, Notice},
		{`{"not":{"$ref":"#/$defs/a"},"$defs":{"a":{"const":1}}}`, `{"not":{"$ref":"#/$defs/a"},"$defs":{"a":{"const":2}}}`, Notice, Notice},
		{`{"$ref":"#a","$defs":{"a":{"$anchor":"a"}}}`, `{"$ref":"#a","$defs":{"a":{"$anchor":"a","const":1}}}`, Notice, Notice},
		{`{"maximum":1e999999999}`, `{"maximum":1e999999998}`, Notice, Notice},
	} {
		for s, want := range map[side]Class{input: c.asInput, output: c.asOutput} {
			if changes := changesOf(s, c.before, c.after); worstOf(changes) != want {
				t.Errorf("%s to %s, as %s: got %v, want %q", c.before, c.after, s, changes, want)
			}
		}
	}
}

// A maker draws from so few schemas and values that they often meet. With the same seed
// and another slip, it makes the same schema but for one choice and what hangs on that.
type maker struct {
	seed        uint64
	slip, count int
}

func (m *maker) choose(r *rand.Rand, choices ...string) string {
	i := r.IntN(len(choices))
	if m.count++; m.count == m.slip {
		i = (i + 1 + m.slip) % len(choices)
	}
	return choices[i]
}

// schema takes references only within a value, where a cycle ends with the value.
func (m *maker) schema(place uint64, depth int, mayRefer bool) string {
	r := rand.New(rand.NewPCG(m.seed, place))
	keywords := []string{
		``, ``, `"type":TYPE`, `"type":TYPE`, `"type":[TYPE,"boolean"]`, `"enum":[VALUE,VALUE]`, `"const":VALUE`, `"minimum":N`, `"exclusiveMinimum":N`, `"maximum":N`,
		`"exclusiveMaximum":N`, `"multipleOf":1N`, `"multipleOf":2`, `"minLength":N`, `"maxLength":N`, `"pattern":"^a"`, `"minItems":N`, `"maxItems":N`, `"uniqueItems":true`,
		`"required":["a"]`, `"required":["a","b"]`, `"maxProperties":N`, `"additionalProperties":false`,
	}
	if depth > 0 {
		keywords = append(keywords, `"properties":{"a":INNER}`, `"properties":{"a":INNER,"b":INNER}`, `"items":INNER`, `"additionalProperties":INNER`, `"anyOf":[SAME,SAME]`,
			`"anyOf":[SAME]`, `"oneOf":[SAME,SAME]`, `"allOf":[SAME]`, `"not":SAME`, `"prefixItems":[INNER]`, `"patternProperties":{"^a":INNER}`, `"unevaluatedProperties":false`)
	}
	if mayRefer {
		keywords = append(keywords, `"$ref":"#"`, `"$ref":"#/$defs/d"`, `"$ref":"#/$defs/d"`)
	}
	object := rawjson.NewObject()
	for i := range uint64(1 + r.IntN(3)) {
		text, r := m.choose(r, keywords...), rand.New(rand.NewPCG(m.seed, place*16+i+8))
		for j := range uint64(2) {
			for _, hole := range []string{"INNER", "SAME", "TYPE", "VALUE", "N"} {
				if strings.Contains(text, hole) {
					text = strings.Replace(text, hole, m.filling(r, hole, place*16+2*i+j, depth, mayRefer), 1)
					break
				}
			}
		}
		for name, value := range rawjson.Value("{" + text + "}").Members() {
			object = object.With(name.Text(), value)
		}
	}
	return string(object)
}

func (m *maker) filling(r *rand.Rand, hole string, place uint64, depth int, mayRefer bool) string {
	switch hole {
	case "TYPE":
		return m.choose(r, `"string"`, `"integer"`, `"number"`, `"array"`, `"object"`, `"null"`)
	case "VALUE":
		return m.choose(r, scalars()...)
	case "N":
		return m.choose(r, "0", "1", "2")
	default:
		return m.schema(place, depth-1, mayRefer || hole == "INNER")
	}
}

func (m *maker) document() string {
	return string(rawjson.Value(m.schema(1, 2, false)).WithPath(rawjson.Value(m.schema(2, 1, false)), "$defs", "d"))
}

func scalars() []string {
	return []string{`null`, `true`, `-1`, `0`, `1`, `1.5`, `2`, `10`, `""`, `"a"`, `"b"`, `"abc"`}
}

func sampleValues(t *testing.T) (values []any) {
	texts := append(scalars(), `[]`, `{}`)
	for _, forms := range [][]string{{`[V]`, `[V,V]`, `[1,V]`, `{"a":V}`, `{"b":V}`, `{"c":V}`, `{"a":1,"b":V}`}, {`[V]`, `{"a":V}`}} {
		for _, inner := range slices.Clone(texts) {
			for _, form := range forms {
				texts = append(texts, strings.ReplaceAll(form, "V", inner))
			}
		}
	}
	if err := json.Unmarshal([]byte("["+strings.Join(texts, ",")+"]"), &values); err != nil {
		t.Fatal(err)
	}
	return values
}

func validator(t *testing.T, text string) *jsonschema.Resolved {
	var s jsonschema.Schema
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(text, err)
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		t.Fatal(text, err)
	}
	return resolved
}

func TestASafeChangeLosesNoValue(t *testing.T) {
	const seeds = 1500
	values, safe := sampleValues(t), 0
	for seed := range uint64(seeds) {
		first := &maker{seed: seed}
		before := first.document()
		after := (&maker{seed: seed, slip: 1 + int(seed)%first.count}).document()
		for s, schemas := range map[side][2]string{input: {before, after}, output: {after, before}} {
			if before == after || worstOf(changesOf(s, before, after)).AtLeast(Notice) {
				continue
			}
			safe++
			narrow, wide := validator(t, schemas[0]), validator(t, schemas[1])
			for _, value := range values {
				if wide.Validate(value) != nil && narrow.Validate(value) == nil {
					t.Fatalf("seed %d: as %s, %s to %s is called safe, but for %s", seed, s, before, after, rawjson.Of(value))
				}
			}
		}
	}
	if safe < seeds/4 {
		t.Errorf("only %d changes were called safe, which proves little", safe)
	}
}
