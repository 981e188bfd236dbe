package batch

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Stats summarizes the calls of one run. It is not safe for concurrent use.
type Stats struct {
	start     time.Time
	latencies []time.Duration
	errors    int
}

// NewStats starts the clock.
func NewStats() *Stats { return &Stats{start: time.Now()} }

// Add counts a line, if this run has sent it.
func (s *Stats) Add(line *Line) {
	if !line.WasSent {
		return
	}
	if s.latencies = append(s.latencies, line.Took); line.Failure != nil {
		s.errors++
	}
}

// A Summary has the latencies in milliseconds, by the nearest-rank method.
type Summary struct {
	Calls     int     `json:"calls"`
	Errors    int     `json:"errors"`
	PerSecond float64 `json:"callsPerSecond"`
	P50       float64 `json:"p50Ms"`
	P95       float64 `json:"p95Ms"`
	P99       float64 `json:"p99Ms"`
}

// Summary returns the figures up to now.
func (s *Stats) Summary() Summary {
	calls := len(s.latencies)
	if calls == 0 {
		return Summary{}
	}
	slices.Sort(s.latencies)
	percentile := func(p int) float64 { return float64(s.latencies[(p*calls+99)/100-1].Microseconds()) / 1000 }
	perSecond := float64(calls) / max(time.Since(s.start), time.Microsecond).Seconds()
	return Summary{calls, s.errors, math.Round(10*perSecond) / 10, percentile(50), percentile(95), percentile(99)}
}

func (s Summary) String() string {
	return fmt.Sprintf("%d calls, %d errors, %.1f calls/s, p50 %.2f ms, p95 %.2f ms, p99 %.2f ms", s.Calls, s.Errors, s.PerSecond, s.P50, s.P95, s.P99)
}
