package proxy

import (
	"context"
	"time"
)

// workers is a pool of goroutines that exit after a short idle time. Without it, the new goroutine for
// each request would spend a tenth of its time growing its stack. It is safe for concurrent use.
type workers struct {
	idle chan func()
	// ended is closed to make the idle goroutines exit at once.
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
