package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/output"
)

func TestATimeoutInAPauseKeepsTheLastAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		busy := fault.Failed.Errorf("busy")
		err := Retry{Times: 9}.do(ctx, &output.Streams{Quiet: true}, true, func() error { return busy })
		if last := LastAttempt(err); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(last, busy) || fault.KindOf(last) != fault.Failed {
			t.Errorf("the error is %v, and the last attempt's is %v", err, last)
		}
	})
}
