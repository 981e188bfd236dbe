package config

import (
	"math/rand/v2"
	"testing"
)

func TestJoinedLiteralsStayText(t *testing.T) {
	t.Setenv("V", "value")
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"$", "{", "}", "V", "${", "$${", "${V}", "secret:"}
	for range 2000 {
		var values []string
		var want string
		for range 4 {
			if text := pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]; random.IntN(4) > 0 {
				values, want = append(values, Literal(text)), want+text
			} else {
				values, want = append(values, "${V}"), want+"value"
			}
		}
		x := &expander{file: &File{}, host: hostNamed(own)}
		if got := x.expand(Join(values...)); got != want || x.err != nil {
			t.Fatalf("%q gives %q, %v; want %q", values, got, x.err, want)
		}
	}
}
