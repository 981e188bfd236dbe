package proxy

import "time"

// workers runs functions on goroutines that stay for a moment afterwards. A new
// goroutine for each request spends a tenth of its time growing its stack.
type workers chan func()

func (w workers) run(work func()) {
	select {
	case w <- work:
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
		case work := <-w:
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
