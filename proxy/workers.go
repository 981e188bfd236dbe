package proxy

import (
	"context"
	"time"
)

// workers runs functions on goroutines that stay for a moment afterwards. A new
// goroutine for each request spends a tenth of its time growing its stack.
// It is safe for concurrent use.
type workers struct {
	idle chan func()
	// ended has those that are idle leave at once.
	ended <-chan struct{}
}

func newWorkers(life context.Context) workers { return workers{make(chan func()), life.Done()} }

func (w workers) run(work func()) {
	select {
	case w.idle <- work:
	default:
		go w.serve(work)
	}
}

func (w workers) serve(first func()) {
	first()
	linger := time.NewTicker(time.Second)
	defer linger.Stop()
	for busy := true; ; {
		select {
		case <-w.ended:
			return
		case work := <-w.idle:
			work()
			busy = true
		case <-linger.C:
			if !busy {
				return
			}
			busy = false
		}
	}
}
