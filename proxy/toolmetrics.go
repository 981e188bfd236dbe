package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"mcpq/internal/relay/access"
	"mcpq/internal/wire/mcp"
)

const (
	// maxTools limits how many tools get their own metric label.
	maxTools = 2000
	// maxUnproven limits how many of those tools may never have had a successful call, because a caller can make up any tool name.
	maxUnproven = 100
	// otherTools is the label for all tools beyond those limits.
	otherTools = "(other)"
)

func bucketBounds() [10]float64 {
	return [...]float64{0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300}
}

// toolMetrics counts tool calls. It is safe for concurrent use.
type toolMetrics struct {
	mu sync.Mutex
	// proven has a key for each tool with its own label. The value says whether a call to the tool has ever succeeded.
	proven   map[toolName]bool
	unproven int
	series   map[toolSeries]*histogram
}

type toolName struct{ server, tool string }

type toolSeries struct {
	toolName
	outcome access.Outcome
}

type histogram struct {
	count   int64
	seconds float64
	buckets [10]int64
}

func (m *toolMetrics) count(e access.Entry) {
	if e.Method != mcp.CallTool {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series == nil {
		m.proven, m.series = map[toolName]bool{}, map[toolSeries]*histogram{}
	}
	key := toolSeries{m.label(toolName{e.Server, e.Name}, e.Outcome == access.OK), e.Outcome}
	h := m.series[key]
	if h == nil {
		h = new(histogram)
		m.series[key] = h
	}
	h.count, h.seconds = h.count+1, h.seconds+e.Took.Seconds()
	for i, bound := range bucketBounds() {
		if e.Took.Seconds() <= bound {
			h.buckets[i]++
		}
	}
}

func (m *toolMetrics) label(name toolName, succeeded bool) toolName {
	switch proven, known := m.proven[name]; {
	case known && succeeded && !proven:
		m.proven[name], m.unproven = true, m.unproven-1
	case known:
	case len(m.proven) >= maxTools, !succeeded && m.unproven >= maxUnproven:
		name.tool = otherTools
	default:
		if m.proven[name] = succeeded; !succeeded {
			m.unproven++
		}
	}
	return name
}

// samples returns the lines of the counter and of the histogram, without the family's name.
func (m *toolMetrics) samples() (calls, seconds []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	inOrder := func(a, b toolSeries) int {
		return cmp.Or(cmp.Compare(a.server, b.server), cmp.Compare(a.tool, b.tool), cmp.Compare(a.outcome, b.outcome))
	}
	for _, key := range slices.SortedFunc(maps.Keys(m.series), inOrder) {
		h := m.series[key]
		labels := strings.ToValidUTF8(fmt.Sprintf(`server="%s",tool="%s",outcome="%s"`, escape(key.server), escape(key.tool), key.outcome), "?")
		calls = append(calls, fmt.Sprintf("{%s} %d", labels, h.count))
		for i, bound := range bucketBounds() {
			seconds = append(seconds, fmt.Sprintf(`_bucket{%s,le="%g"} %d`, labels, bound, h.buckets[i]))
		}
		seconds = append(seconds, fmt.Sprintf(`_bucket{%s,le="+Inf"} %d`, labels, h.count),
			fmt.Sprintf("_sum{%s} %g", labels, h.seconds), fmt.Sprintf("_count{%s} %d", labels, h.count))
	}
	return calls, seconds
}
