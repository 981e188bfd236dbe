package batch

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/base/wait"
)

func TestCallsAreEvenlyPacedAlsoAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := pacer{interval: 200 * time.Millisecond, turn: wait.NewLock()}, time.Now()
		var ends []time.Duration
		for range 2 {
			var all sync.WaitGroup
			for range 6 {
				all.Go(func() {
					if err := p.await(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			ends = append(ends, time.Since(began))
			time.Sleep(time.Minute)
		}
		if got := fmt.Sprint(ends); got != "[1s 1m2s]" {
			t.Errorf("six calls each were done at %s", got)
		}
	})
}
