package backlog

import (
	"testing"
	"testing/synctest"
)

func TestAnswersWaitForRoomAndAllGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const answers, size, limit = 50, 16 * small, 40 * small
		b, whole := New(limit), make(chan struct{}, answers)
		for range answers {
			go func() {
				a := b.NewArrival()
				for range size / small {
					a.Add(t.Context(), small)
				}
				b.CountUnread(size)
				a.Done()
				whole <- struct{}{}
			}()
		}
		for range answers {
			synctest.Wait()
			if held := b.unread.Load() + b.arriving.Load(); held > 2*limit+size+2*answers*small {
				t.Fatalf("%d bytes are held", held)
			}
			<-whole
			b.CountUnread(-size)
		}
	})
}
