package validate

import (
	"fmt"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
	"mcpq/test/rig"
)

func TestEveryPriceIsAMultipleOfACent(t *testing.T) {
	var prices []string
	for cents := range 3000 {
		prices = append(prices, fmt.Sprintf("%d.%02d", cents/100, cents%100))
	}
	const cent = `{"multipleOf":0.01}`
	for _, c := range []struct {
		schema, value string
		isValid       bool
	}{
		{`{"items":` + cent + `}`, "[" + strings.Join(prices, ",") + "]", true},
		{`{"items":` + cent + `}`, "[" + strings.Join(prices, ",") + ",19.995]", false},
		{`{"$defs":{"a":` + cent + `},"anyOf":[{"$ref":"#/$defs/a"},{"type":"null"}]}`, "19.99", true},
		{`{"not":` + cent + `}`, "19.99", false},
		{`{"multipleOf":0.01,"allOf":[{"maximum":10}]}`, "19.99", false},
	} {
		if err := rig.Must(Compile(rawjson.Value(c.schema)))(t).Validate(rawjson.Value(c.value)); (err == nil) != c.isValid {
			t.Errorf("%s with %.40s: %v", c.schema, c.value, err)
		}
	}
}
