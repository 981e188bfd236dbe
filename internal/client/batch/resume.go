package batch

import (
	"io"
	"math"
	"strconv"

	"mcpq/internal/system/home"
	"mcpq/internal/system/spool"
)

// resume opens the journal, and reads as much input as that has, so that another run's is refused
// before anything is sent or printed. It returns the input from its start again.
func (b *Batch) resume(in io.Reader) (_ io.Reader, err error) {
	given, _ := b.given.Over(nil) // Open has found no hole in them.
	if b.journal, err = openJournal(b.Journal, home.Name(b.client.Whereabouts(), b.Tool, string(given), strconv.FormatBool(b.Rows))); err != nil {
		return nil, err
	}
	if b.journal.earlier == nil || b.journal.earlier.last == 0 {
		return in, nil
	}
	if b.reread, err = spool.New(); err != nil {
		return nil, err
	}
	next, _, err := b.open(io.TeeReader(in, b.reread), func(string) {})
	for place := 1; err == nil && place <= b.journal.earlier.last; place++ {
		line := next()
		if line == nil {
			break
		}
		line.place = place
		_, err = b.journal.recordOf(line)
	}
	return io.MultiReader(io.NewSectionReader(b.reread, 0, math.MaxInt64), in), err
}
