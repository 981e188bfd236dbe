package sendonce

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func post(server *httptest.Server, header string) error {
	request, err := http.NewRequest(http.MethodPost, server.URL, strings.NewReader("body"))
	if err != nil {
		return err
	}
	request.Header.Set(header, "1")
	response, err := Transport{server.Client().Transport.(*http.Transport)}.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestABrokenConnectionIsNoReasonToResend(t *testing.T) {
	var runs atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Warm-Up") == "" {
			runs.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if err := post(server, "Warm-Up"); err != nil { // net/http replays only on a connection that it has used.
			t.Fatal(err)
		}
		if err, ran := post(server, header), runs.Swap(0); err == nil || ran != 1 {
			t.Errorf("with %s, it ran %d times and gave %v", header, ran, err)
		}
	}
}

// The frames of HTTP/2 that the test's server reads or writes.
const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	endStream, endHeaders                                           = 1, 4
)

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...)
}

// serveFrames answers each whole request with what answer returns for its stream.
func serveFrames(conn *tls.Conn, answer func(stream uint32) []byte) {
	_, err := io.CopyN(io.Discard, conn, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
	if err == nil {
		_, err = conn.Write(frame(frameSettings, 0, 0))
	}
	for head := make([]byte, 9); err == nil; {
		if _, err = io.ReadFull(conn, head); err == nil {
			_, err = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
		}
		if err == nil && head[3] == frameData && head[4]&endStream != 0 {
			_, err = conn.Write(answer(binary.BigEndian.Uint32(head[5:])))
		}
	}
}

func TestOnlyWhatHTTP2PromisesUnprocessedIsResent(t *testing.T) {
	const protocolError, refusedStream, status200 = 1, 7, 0x88
	for name, c := range map[string]struct {
		first func(stream uint32) []byte
		want  int32
	}{
		"protocol error": {func(stream uint32) []byte { return frame(frameReset, 0, stream, 0, 0, 0, protocolError) }, 1},
		"refused stream": {func(stream uint32) []byte { return frame(frameReset, 0, stream, 0, 0, 0, refusedStream) }, 2},
		"going away":     {func(uint32) []byte { return frame(frameGoAway, 0, 0, make([]byte, 8)...) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var received atomic.Int32
			server := httptest.NewUnstartedServer(nil)
			server.EnableHTTP2 = true
			server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
				serveFrames(conn, func(stream uint32) []byte {
					if received.Add(1) == 1 {
						return c.first(stream)
					}
					return frame(frameHeaders, endStream|endHeaders, stream, status200)
				})
			}}
			server.StartTLS()
			defer server.Close()
			defer server.CloseClientConnections()
			if err := post(server, "Any"); received.Load() != c.want || (err == nil) != (c.want == 2) {
				t.Errorf("the server got it %d times, want %d; the error is %v", received.Load(), c.want, err)
			}
		})
	}
}
