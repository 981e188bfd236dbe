package rawjson

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestValuesThatMeanTheSameAreEqual(t *testing.T) {
	classes := [][]string{
		{"1", "1.0", "10e-1", "0.1E+1"}, {"0", "-0", "0.0e999999999999"}, {"-0.015", "-15e-3"}, {"1e400", "10e399"}, {"1e-30", "0.1e-29"},
		{"9007199254740992"}, {"9007199254740993", "9007199254740993.00"}, {`"1"`, `"\u0031"`}, {`"\ud800"`}, {`"\ud801"`},
		{`{"a":1,"b":[2]}`, `{ "b":[2.0], "\u0061":1 }`}, {`{"a":1,"a":2}`}, {`{"a":2,"a":1}`}, {"[1,2]"}, {"[2,1]"}, {"null"}, {""},
	}
	for i, class := range classes {
		for j, other := range classes {
			for _, b := range other {
				if got := Equal(Value(class[0]), Value(b)); got != (i == j) {
					t.Errorf("Equal(%s, %s) is %t", class[0], b, got)
				}
			}
		}
	}
}

func TestACanonicalNumberKeepsItsValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n := Value(fmt.Sprintf("%d.%03de%d", random.IntN(2000)-1000, random.IntN(1000)/10*random.IntN(11), random.IntN(60)-30))
		want, _ := new(big.Rat).SetString(string(n))
		if _, err := Parse(n.Canonical()); err != nil || n.Exact().Cmp(want) != 0 {
			t.Fatalf("%s became %s", n, n.Canonical())
		}
	}
}

func TestQuoteBytesLosesNothing(t *testing.T) {
	const text = "Jos\xe9 \"\uFFFD\"\n\xff\xfe"
	if got := ArrayOf(QuoteBytes(text)).Compact().Strings(); got[0] != text {
		t.Errorf("got %q", got)
	}
}
