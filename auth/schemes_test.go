package auth

import (
	"fmt"
	"testing"
)

func TestParseSchemes(t *testing.T) {
	for header, want := range map[string]string{
		`Bearer`: `[{bearer map[]}]`,
		`Basic realm="a, b", BEARER Error = "x\"y", scope="a b"`: `[{basic map[realm:a, b]} {bearer map[error:x"y scope:a b]}]`,
		`Negotiate abc==, DPoP algs=ES256`:                       `[{negotiate map[abc:=]} {dpop map[algs:ES256]}]`,
		`Bearer realm="r" resource_metadata=https://a/b?c=d`:     `[{bearer map[realm:r resource_metadata:https://a/b?c=d]}]`,
		`error="no scheme"`:                                      `[]`,
	} {
		if got := fmt.Sprint(parseSchemes([]string{header})); got != want {
			t.Errorf("%s gives %s", header, got)
		}
	}
}
