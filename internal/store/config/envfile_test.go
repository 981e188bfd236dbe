package config

import (
	"slices"
	"testing"
)

func TestEnvFile(t *testing.T) {
	got := parseEnvFile("# c=d\r\nA=\"x\" # the \"x\" value\r\n\r\nexport B = a#b # c\nC=\"l1\nl2\\n\"\nD='$ \\n'\nE=\nF= # note\nG=g\t# note\nH=#fff\rI= \"i\"\n")
	if want := []string{"A=x", "B=a#b", "C=l1\nl2\n", `D=$ \n`, "E=", "F=", "G=g", "H=#fff", "I=i"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
