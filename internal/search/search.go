// Package search finds tools by the words of a query, and describes them briefly.
//
// The ranking is BM25 over a tool's name, description and arguments, each with its own weight and length normalization.
// Synonyms, partial words and typos score less than the word itself. There is no index, so nothing can become stale.
package search

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/wire/rawjson"
)

// These are BM25's k1 and b, at their usual values.
const (
	saturation    = 1.2
	lengthPenalty = 0.75
)

// The parts of a tool that are searched.
const (
	nameField = iota
	summaryField
	detailField
	fieldCount
)

func weightOf(field int) float64 { return [fieldCount]float64{2, 1, 0.4}[field] }

// A match records that a word in a tool resembles a query term. The field term is that term's index.
type match struct {
	term     int
	likeness float64
}

// A tally sums up the matches of one query term in one tool: their weighted count in each field, and the best likeness.
type tally struct {
	counts [fieldCount]float64
	best   float64
}

type document struct {
	index   int
	lengths [fieldCount]float64
	// tallies is indexed by query term. It is nil if the tool matches no term.
	tallies []tally
	score   float64
}

// A ranking is the state of one search.
type ranking struct {
	terms     []term
	documents []document
}

// A reader counts the query terms in tools, and stores the counts in documents. It is not safe for concurrent use.
type reader struct {
	terms []term
	// matches caches the matches of each word seen so far, keyed by the word in its original case.
	matches map[string][]match
}

// Rank returns up to limit tools that match the query, best first. A tool's "server" member, if it has one, counts as part of its name.
func Rank(tools []rawjson.Value, query string, limit int) []rawjson.Value {
	r := ranking{terms: termsOf(query), documents: make([]document, len(tools))}
	r.readAll(tools)
	r.score()
	found := slices.DeleteFunc(r.documents, func(d document) bool { return d.score == 0 })
	for i, d := range found {
		if strings.EqualFold(tools[d.index].Get("name").Text(), strings.TrimSpace(query)) {
			found[i].score = math.Inf(1)
		}
	}
	slices.SortStableFunc(found, func(a, b document) int { return cmp.Compare(b.score, a.score) })
	ranked := make([]rawjson.Value, min(limit, len(found)))
	for i := range ranked {
		ranked[i] = tools[found[i].index]
	}
	return ranked
}

// readAll reads the tools in parallel.
// Each core gets a contiguous range, because neighbouring tools share most of their words and so hit the reader's cache.
func (r *ranking) readAll(tools []rawjson.Value) {
	const shortestRun = 128
	run := max(shortestRun, len(tools)/runtime.GOMAXPROCS(0)+1)
	var all sync.WaitGroup
	for first := 0; first < len(tools); first += run {
		all.Go(func() {
			reader := reader{r.terms, make(map[string][]match, 8*shortestRun)}
			for i := first; i < min(first+run, len(tools)); i++ {
				r.documents[i].index = i
				reader.readTool(&r.documents[i], tools[i])
			}
		})
	}
	all.Wait()
}

func (r reader) readTool(d *document, tool rawjson.Value) {
	for key, value := range tool.Members() {
		switch {
		case key.Is("name"), key.Is("server"), key.Is("title"):
			r.read(d, nameField, value.Text())
		case key.Is("description"):
			summary, rest, _ := strings.Cut(strings.TrimSpace(value.Text()), "\n\n")
			r.read(d, summaryField, summary)
			r.read(d, detailField, rest)
		case key.Is("inputSchema"):
			for name, property := range value.Get("properties").Members() {
				r.read(d, detailField, name.Text())
				r.read(d, detailField, property.Get("description").Text())
			}
		}
	}
}

func (r reader) read(d *document, field int, text string) {
	eachWord(text, func(word string) {
		d.lengths[field]++
		for _, m := range r.matchesOf(word) {
			if d.tallies == nil {
				d.tallies = make([]tally, len(r.terms))
			}
			t := &d.tallies[m.term]
			t.counts[field], t.best = t.counts[field]+m.likeness, max(t.best, m.likeness)
		}
	})
}

func (r reader) matchesOf(word string) []match {
	matches, known := r.matches[word]
	if !known {
		folded := strings.ToLower(word)
		for i, t := range r.terms {
			if likeness := t.likeness(folded); likeness == 1 || likeness > 0 && !isFiller(folded) {
				matches = append(matches, match{i, likeness})
			}
		}
		r.matches[word] = matches
	}
	return matches
}

func (r *ranking) score() {
	var usualLengths [fieldCount]float64
	holders, total := make([]float64, len(r.terms)), float64(len(r.documents))
	for _, d := range r.documents {
		for field, length := range d.lengths {
			usualLengths[field] += length / total
		}
		for i, t := range d.tallies {
			holders[i] += t.best * t.best
		}
	}
	for n := range r.documents {
		d := &r.documents[n]
		for i, t := range d.tallies {
			rarity, frequency := math.Log(1+(total-holders[i]+0.5)/(holders[i]+0.5)), d.frequency(t, usualLengths)
			d.score += rarity * math.Sqrt(t.best) * frequency / (frequency + saturation)
		}
	}
}

// frequency returns a term's weighted frequency in a tool. A match counts for less in a field that is longer than average.
func (d *document) frequency(t tally, usualLengths [fieldCount]float64) (sum float64) {
	for field, count := range t.counts {
		if count > 0 {
			sum += weightOf(field) * count / (1 - lengthPenalty + lengthPenalty*d.lengths[field]/usualLengths[field])
		}
	}
	return sum
}
