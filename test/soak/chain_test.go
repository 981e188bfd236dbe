//go:build soak && linux

package soak

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mcpq/test/rig"
)

const (
	clients = 200
	calls   = 100_000
	// A fault comes after about this many calls.
	faultEvery = 3000
)

type soak struct {
	stress
	// server is the words that name the inner proxy's server.
	server                  []string
	tool, port, url         string
	client                  *http.Client
	inner, outer            *rig.Process
	done, failed            atomic.Int64
	succeeded               sync.Map
	kills, restarts, pauses int
}

// TestChain runs clients -> proxy -> proxy -> child. At random, it kills the
// child, restarts the inner proxy, or pauses either proxy.
func TestChain(t *testing.T) {
	s := &soak{stress: newStress(t), tool: "mirror"}
	s.server = []string{"--", "peer", "raw", "log=" + s.log}
	s.run(scaled(calls))
}

// TestChainThroughAGroup has a group in the inner proxy, of the child and a member that never starts.
func TestChainThroughAGroup(t *testing.T) {
	s := &soak{stress: newStress(t), tool: "child__mirror", server: []string{"group:all"}}
	rig.Must(s.Output(t.Context(), "mcpq", "config", "add", "child", "--", "peer", "raw", "log="+s.log))(t)
	rig.Must(s.Output(t.Context(), "mcpq", "config", "add", "dead", "--", "false"))(t)
	s.run(scaled(calls / 2))
}

func (s *soak) run(calls int) {
	t := s.T
	s.port = rig.Must(rig.FreePort())(t)
	s.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}, Timeout: 2 * time.Minute}
	s.startInner()
	url, outer, err := s.Serve("mcpq", "proxy", "http://127.0.0.1:"+s.port+"/mcp", "--listen", "0", "--max-sessions", "256")
	if s.url, s.outer = url, outer; err != nil {
		t.Fatal(err)
	}
	s.runClient(0, 10, nil)
	s.runClient(1, 10, nil)
	before := s.settle(outer, nil)

	faults := make(chan struct{}, calls)
	var all sync.WaitGroup
	for client := range clients {
		all.Go(func() { s.runClient(2+client, calls/clients, faults) })
	}
	go func() {
		all.Wait()
		close(faults)
	}()
	s.injectFaults(faults)

	after := s.settle(outer, &before)
	s.checkEachCallRanOnce()
	t.Logf("%d calls, %d answered with an error; %d children killed, %d upstream restarts, %d pauses",
		s.done.Load(), s.failed.Load(), s.kills, s.restarts, s.pauses)
	t.Logf("before: %+v; after: %+v", before, after)
	s.inner.Stop()
	s.expectNoProcesses()
}

func (s *soak) startInner() {
	var err error
	_, s.inner, err = s.Serve(append([]string{"mcpq", "proxy", "--shared", "--max-sessions", "512", "--listen", s.port}, s.server...)...)
	if err != nil {
		s.Fatal(err)
	}
}

func (s *soak) injectFaults(faults <-chan struct{}) {
	random := rand.New(rand.NewPCG(1, 2))
	for range faults {
		switch random.IntN(3) {
		case 0:
			pause([]*rig.Process{s.inner, s.outer}[s.pauses%2].PID(), random)
			s.pauses++
		case 1:
			pids := regexp.MustCompile(`(?m)^pid (\d+)`).FindAllStringSubmatch(s.readLog(), -1)
			_ = syscall.Kill(rig.Must(strconv.Atoi(pids[len(pids)-1][1]))(s), syscall.SIGKILL)
			s.kills++
		default:
			_ = syscall.Kill(s.inner.PID(), syscall.SIGKILL)
			s.inner.Stop()
			s.startInner()
			s.restarts++
		}
	}
}

func (s *soak) request(method, body string, header http.Header) (http.Header, []byte) {
	request, _ := http.NewRequest(method, s.url, strings.NewReader(body))
	request.Header = header
	response, err := s.client.Do(request)
	if err != nil {
		s.Errorf("%s got no answer: %v", body, err)
		return nil, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Header, text
}

// runClient is legacy if its number is even. All clients use the same ids.
func (s *soak) runClient(number, count int, faults chan<- struct{}) {
	header, meta := http.Header{"Content-Type": {"application/json"}}, ""
	if number%2 == 0 {
		greeting, _ := s.request(http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`, header)
		header.Set("Mcp-Session-Id", greeting.Get("Mcp-Session-Id"))
		s.request(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, header)
		defer s.request(http.MethodDelete, "", header)
	} else {
		header["Mcp-Protocol-Version"], header["Mcp-Method"], header["Mcp-Name"] = []string{"2026-07-28"}, []string{"tools/call"}, []string{s.tool}
		meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	}
	for id := 1; id <= count; id++ {
		tag := fmt.Sprintf("call-%d-%d", number, id)
		_, text := s.request(http.MethodPost,
			fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, id, s.tool, payload(tag, id%50), meta), header)
		s.checkAnswer(text, id, tag)
		if s.done.Add(1)%faultEvery == 0 {
			faults <- struct{}{}
		}
	}
}

func (s *soak) checkAnswer(text []byte, id int, tag string) {
	var answer struct {
		ID     int
		Error  json.RawMessage
		Result struct{ StructuredContent json.RawMessage }
	}
	_ = json.Unmarshal(text[max(bytes.IndexByte(text, '{'), 0):], &answer) // a second answer would fail it
	switch {
	case answer.ID == id && answer.Error != nil:
		s.failed.Add(1)
	case answer.ID == id && string(answer.Result.StructuredContent) == payload(tag, id%50):
		s.succeeded.Store(tag, true)
	default:
		s.Errorf("%s was answered with %s", tag, text)
	}
}

func (s *soak) checkEachCallRanOnce() {
	runs := s.runs()
	for tag := range s.succeeded.Range {
		if runs[tag.(string)] == 0 {
			s.Errorf("%s succeeded without running", tag)
		}
	}
	// A fault can fail only the calls that are in flight.
	if most := int64(2 * clients * (s.kills + s.restarts)); s.failed.Load() > most {
		s.Errorf("%d calls failed, more than %d", s.failed.Load(), most)
	}
}

type usage struct{ Goroutines, Descriptors, HeapKiB int }

func (s *soak) usage(p *rig.Process) usage {
	s.client.CloseIdleConnections()
	response := rig.Must(s.client.Get(strings.TrimSuffix(s.url, "mcp") + "metrics"))(s) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	metrics := string(rig.Must(io.ReadAll(response.Body))(s))
	metric := func(name string) int {
		return rig.Must(strconv.Atoi(regexp.MustCompile(`(?m)^` + name + ` (\d+)`).FindStringSubmatch(metrics)[1]))(s)
	}
	descriptors := rig.Must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID())))(s)
	return usage{metric("go_goroutines"), len(descriptors), metric("go_memstats_heap_alloc_bytes") / 1024}
}

// settle waits for the proxy to be back where it began. Asking for its metrics
// is what makes it collect its garbage.
func (s *soak) settle(p *rig.Process, began *usage) (now usage) {
	const heapAllowanceKiB = 2048
	if !rig.Eventually(func() bool {
		now = s.usage(p)
		return began == nil || now.Goroutines <= began.Goroutines && now.Descriptors <= began.Descriptors && now.HeapKiB <= began.HeapKiB+heapAllowanceKiB
	}) {
		s.Errorf("the proxy began with %+v, and stays at %+v", *began, now)
	}
	return now
}
