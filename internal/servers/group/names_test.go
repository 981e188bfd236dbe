package group

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestOfferedNames(t *testing.T) {
	for _, c := range []struct{ prefix, own, want string }{
		{"fs", "read_file", "fs__read_file"},
		{"", "read-file", "read-file"},
		// Scripts hold these names, so the digests must never change.
		{"fs", "a.b", "fs__a_b_77f1ecd1"},
		{"my server", "x", "my_server__x_00918677"},
		{"fs", strings.Repeat("x", 70), "fs__" + strings.Repeat("x", 51) + "_b60befb4"},
	} {
		if got := newNaming(c.prefix, DefaultMaxName).offered(c.own); got != c.want {
			t.Errorf("%q of %q: got %q, want %q", c.own, c.prefix, got, c.want)
		}
	}
}

func TestOfferedNamesAreValidDistinctAndTraceable(t *testing.T) {
	random, valid := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	text := func(most int) (s string) {
		for range random.IntN(most) {
			s += []string{"a", "B", "_", ".", " ", "é", "天"}[random.IntN(7)]
		}
		return s
	}
	for range 200 {
		n, seen := newNaming(text(20), ShortestMaxName+random.IntN(50)), map[string]string{}
		for range 50 {
			own := "t" + text(70)
			name := n.offered(own)
			if earlier, isTaken := seen[name]; !valid.MatchString(name) || len(name) > n.longest || !n.mayOffer(name) || isTaken && earlier != own {
				t.Fatalf("%+v offers %q as %q", n, own, name)
			}
			seen[name] = own
		}
	}
}
