package batch

import (
	"cmp"
	"context"
	"io"
	"math"
	"strconv"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/system/spool"
)

// resume opens the journal, and rejects one from a different run before anything is sent or printed. It returns a reader
// that yields the input from its beginning.
func (b *Batch) resume(ctx context.Context, in io.Reader) (_ io.Reader, err error) {
	const leastMaxRecord = 1 << 20
	given, _ := b.given.Over(nil) // Open has already checked that this cannot fail.
	run := home.Name(b.client.IdentityWithoutCredentials(), b.Tool, string(given), strconv.FormatBool(b.Rows))
	if b.journal, err = openJournal(b.Journal, run, min(b.client.MaxMessage, math.MaxInt32/2)+leastMaxRecord); err != nil {
		return nil, err
	}
	earlier := &b.journal.earlier
	if earlier.settle(); earlier.left > 0 {
		if b.reread, err = spool.New(); err == nil {
			err = b.compareInput(io.TeeReader(in, b.reread))
		}
		if err != nil {
			return nil, err
		}
		earlier.rewind()
		in = io.MultiReader(b.reread.Reader(), in)
	}
	return in, b.journal.bind(b.client.Servers(ctx, b.Tool))
}

// compareInput reads the input until it has matched every line that was sent earlier. It fails if a sent line is missing and the input also has
// new lines. Those may be the same rows saved in another format, and must not run again.
func (b *Batch) compareInput(in io.Reader) error {
	earlier, firstNew := &b.journal.earlier, 0
	next, _, err := b.open(in, func(string) {})
	for err == nil && earlier.left > 0 {
		line := next()
		if line == nil {
			break
		}
		if earlier.take(line) == nil && line.Err == nil {
			firstNew = cmp.Or(firstNew, line.Number)
		}
		err = b.reread.Err()
	}
	if err != nil || earlier.left == 0 {
		return err
	}
	if earlier.putFailuresLast(b.endedInError); firstNew == 0 {
		return nil
	}
	advice := "restore those lines (they will not be sent again), or name another file, which sends every line again"
	if b.onlyFailuresAreMissing() {
		if b.RetryFailed { // Those lines would be sent again anyway.
			return b.journal.retireUnmatched()
		}
		advice = "those lines were answered with an error, so if you have corrected them, add --retry-failed"
	}
	return fault.Usage.Errorf("--journal %s: it belongs to a run with other input; %d of the lines that it has sent are changed or gone, so line %d may repeat one of them; %s",
		b.Journal, earlier.left, firstNew, advice)
}

// onlyFailuresAreMissing reports whether every earlier call that the input lacks was answered with an error.
func (b *Batch) onlyFailuresAreMissing() bool {
	for sent := range b.journal.earlier.unmatched {
		if !b.endedInError(sent) {
			return false
		}
	}
	return true
}

func (b *Batch) endedInError(sent *sentLine) bool {
	line := &Line{earlier: sent}
	b.journal.recall(line)
	return b.hasFailed(line)
}
