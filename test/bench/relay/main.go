// Command relay is the least that a bridge can do: it copies one message at a time, and parses nothing. It is the floor for mcpq's bridges.
//
//	relay URL                is a stdio server for one on the web
//	relay ADDRESS COMMAND    is a server on the web for one on stdio
package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"sync"
)

func main() {
	if len(os.Args) == 2 {
		log.Fatal(toHTTP(os.Args[1]))
	}
	log.Fatal(toStdio(os.Args[1], os.Args[2]))
}

func toHTTP(url string) error {
	for in := bufio.NewReader(os.Stdin); ; {
		message, err := in.ReadBytes('\n')
		if err != nil {
			return err
		}
		response, err := http.Post(url, "application/json", bytes.NewReader(message))
		if err != nil {
			return err
		}
		answer, err := io.ReadAll(response.Body)
		if response.Body.Close(); err == nil && len(answer) > 0 {
			_, err = os.Stdout.Write(answer)
		}
		if err != nil {
			return err
		}
	}
}

func toStdio(address, program string) error {
	cmd := exec.Command(program)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	answers := bufio.NewReader(out)
	var turn sync.Mutex
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message, _ := io.ReadAll(r.Body) // Any failure here shows as a wrong answer, which stops the benchmark.
		turn.Lock()
		defer turn.Unlock()
		if _, _ = in.Write(message); !bytes.Contains(message, []byte(`"id"`)) {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer, _ := answers.ReadBytes('\n')
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer)
	}))
}
