package batch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"
)

// This file matches input lines with the calls of earlier runs. A line is identified by its digest and not by its position, so rows can be
// deleted, inserted and sorted between runs.

type digest [12]byte

func digestOf(line *Line) digest {
	sum := sha256.Sum256(bytes.TrimSpace(line.text))
	return digest(sum[:len(digest{})])
}

// A sentLine locates a line's last record in the journal.
type sentLine struct {
	digest digest
	// size is the length of the record, or 0 if the line turned out not to have been sent.
	size          int32
	place, offset int64
}

// A history has the lines that earlier runs have sent. One goroutine uses it.
type history struct {
	// lines are sorted by digest once the journal is loaded, and identical ones in the order in which they are matched.
	lines []sentLine
	// open maps the place of each line that has started but not ended to its index in lines.
	open map[int64]int
	// taken counts how many lines with each digest the input has matched. The count is at the index of the first line with that digest.
	taken []int32
	// left is how many lines the input has not yet matched. lastPlace is the highest place in any record.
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

// settle prepares the history for matching, once every record has been added.
func (h *history) settle() {
	slices.SortFunc(h.lines, func(a, b sentLine) int {
		return cmp.Or(bytes.Compare(a.digest[:], b.digest[:]), cmp.Compare(a.place, b.place), cmp.Compare(b.offset, a.offset))
	})
	// If a line was sent more than once, only its last outcome counts.
	h.lines = slices.CompactFunc(h.lines, func(a, b sentLine) bool { return a.digest == b.digest && a.place == b.place })
	h.lines = slices.DeleteFunc(h.lines, func(line sentLine) bool { return line.size == 0 })
	h.open = nil
	h.rewind()
}

// rewind prepares the history for matching from the first line of the input.
func (h *history) rewind() { h.taken, h.left = make([]int32, len(h.lines)), len(h.lines) }

// putFailuresLast reorders each set of identical lines of which the input has lost some. There is no telling which of them were
// deleted, so those that remain must match the calls that are never sent again.
func (h *history) putFailuresLast(hasFailed func(*sentLine) bool) {
	for first, end := 0, 0; first < len(h.lines); first = end {
		for end < len(h.lines) && h.lines[end].digest == h.lines[first].digest {
			end++
		}
		if h.taken[first] == 0 || int(h.taken[first]) == end-first {
			continue
		}
		var others, failed []sentLine
		for _, line := range h.lines[first:end] {
			if hasFailed(&line) {
				failed = append(failed, line)
			} else {
				others = append(others, line)
			}
		}
		copy(h.lines[first:end], append(others, failed...))
	}
}

// unmatched yields the earlier calls that no input line has matched.
func (h *history) unmatched(yield func(*sentLine) bool) {
	for i, first := 0, 0; i < len(h.lines); i++ {
		if h.lines[i].digest != h.lines[first].digest {
			first = i
		}
		if i >= first+int(h.taken[first]) && !yield(&h.lines[i]) {
			return
		}
	}
}

// take returns the earlier call that matches the next input line, or nil. Identical lines are matched in order.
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
