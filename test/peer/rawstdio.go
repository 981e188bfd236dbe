package peer

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ServeStdio serves until its input ends, unless it is "stubborn".
func (r *Raw) ServeStdio() error {
	if r.Has("stubborn") {
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGPIPE)
		defer func() { <-time.After(2 * time.Minute) }()
	}
	var writing sync.Mutex
	send := func(text string) {
		writing.Lock()
		defer writing.Unlock()
		if r.Has("noisy") {
			text = "\r\n" + `{"level":"info","id":1,"method":"GET"}` + "\r\n[info] {working} {\"result\": 42}\r\nready> " + text + "\r"
		}
		fmt.Println(text)
	}
	fmt.Fprintln(os.Stderr, "raw server starting", os.Getenv("PEER_SAYS"))
	var held []rawMessage
	for in := bufio.NewReader(os.Stdin); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return nil // the end of input is how a server is told to stop
		}
		held = append(held, r.parse(strings.TrimSpace(line)))
		// A slow start looks like this from outside: no answer until the fallback has been sent too.
		if r.Has("slow") && r.count("line") == 1 {
			continue
		}
		for _, m := range held {
			r.dispatch(m, send)
		}
		held = nil
	}
}

func (r *Raw) dispatch(m rawMessage, send func(string)) {
	reply := func() {
		if text := r.answer(m, send); text != "" {
			send(text)
		}
	}
	if m.Params.Name == "ask" || m.Params.Name == "rooted" || m.Method == "tasks/result" {
		go reply()
	} else {
		reply()
	}
}
