package fault

import (
	"errors"
	"fmt"
	"testing"
)

func TestAFailureKeepsWhatIsKnownThroughAnyNumberOfLayers(t *testing.T) {
	crash := ForOperator(errors.New("exited; password=1"), "exited")
	for name, test := range map[string]struct {
		err  error
		want Failure
	}{
		"not sent":           {NotRun(errors.New("down")), Failure{Connection, "b: a: down", "", true}},
		"sent, then refused": {Begun(NotRun(errors.New("down"))), Failure{Connection, "b: a: down", "", false}},
		"private":            {fmt.Errorf("start: %w", crash), Failure{Connection, "b: a: start: exited; password=1", "b: a: start: exited", false}},
		"private, quoted":    {fmt.Errorf("(%w)", crash), Failure{Connection, "b: a: (exited; password=1)", "b: a: exited", false}},
		"login":              {Auth.Errorf("run: x"), Failure{Auth, "b: a: run: x", "b: a: the server does not accept the login that is used for it", false}},
	} {
		if got := Describe(Describe(test.err).Within("a")).Within("b"); *got != test.want {
			t.Errorf("%s: got %#v, want %#v", name, *got, test.want)
		}
	}
}
