package batch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
)

// This file matches the lines of the input with what earlier runs have done. A line is known
// by its digest, and not by its place, so that rows can be deleted, inserted and sorted between runs.

type digest [12]byte

func digestOf(line *Line) digest {
	sum := sha256.Sum256(bytes.TrimSpace(line.text))
	return digest(sum[:len(digest{})])
}

// A sentLine says where in the journal the last record of a line is.
type sentLine struct {
	digest digest
	// size is 0 once the line has turned out not to have been sent.
	size          int32
	place, offset int64
}

// A history has the lines that earlier runs have sent. One goroutine uses it.
type history struct {
	// lines are sorted by digest and then by place, once the journal is loaded.
	lines []sentLine
	// open has the index of each line that has started and not ended, by its place.
	open map[int64]int
	// taken counts, at the first of the lines with each digest, how many of them the input has had.
	taken []int32
	// left is how many lines the input has yet to have, and lastPlace the highest place of any record.
	left      int
	lastPlace int64
}

func (h *history) add(line sentLine, state string) {
	if h.open == nil {
		h.open = map[int64]int{}
	}
	i, isOpen := h.open[line.place]
	if !isOpen {
		i, h.lines = len(h.lines), append(h.lines, line)
	}
	if delete(h.open, line.place); state == unsent {
		line.size = 0
	} else if state != ended {
		h.open[line.place] = i
	}
	h.lines[i], h.lastPlace = line, max(h.lastPlace, line.place)
}

// rewind makes ready for the input's first line.
func (h *history) rewind() {
	h.lines = slices.DeleteFunc(h.lines, func(line sentLine) bool { return line.size == 0 })
	slices.SortFunc(h.lines, func(a, b sentLine) int {
		return cmp.Or(bytes.Compare(a.digest[:], b.digest[:]), cmp.Compare(a.place, b.place), cmp.Compare(b.offset, a.offset))
	})
	// Of a line that was sent again, the last outcome counts.
	h.lines = slices.CompactFunc(h.lines, func(a, b sentLine) bool { return a.digest == b.digest && a.place == b.place })
	h.open, h.taken, h.left = nil, make([]int32, len(h.lines)), len(h.lines)
}

// take returns what was sent for the input's next line, or nil. Identical lines are matched in order.
func (h *history) take(line *Line) *sentLine {
	if h.left == 0 {
		return nil
	}
	wanted := digestOf(line)
	first, found := slices.BinarySearchFunc(h.lines, wanted, func(l sentLine, d digest) int { return bytes.Compare(l.digest[:], d[:]) })
	if !found {
		return nil
	}
	i := first + int(h.taken[first])
	if i == len(h.lines) || h.lines[i].digest != wanted {
		return nil
	}
	h.taken[first]++
	h.left--
	return &h.lines[i]
}
