package issuer

// This file handles clients whose id is the URL of their metadata document.
// Anybody can make the issuer fetch such a URL, so fetches are limited in time, number, size and destination.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
)

const (
	fetchTimeout     = 5 * time.Second
	maxFetches       = 8
	maxDocuments     = 256
	documentLifetime = 5 * time.Minute
)

// documents fetches and caches client metadata documents. It is safe for concurrent use.
type documents struct {
	fetch    func(ctx context.Context, url string) ([]byte, error)
	fetching wait.Lock

	mu sync.Mutex
	// known is the cache, by client id. The whole cache is cleared when it is full or older than documentLifetime.
	known map[string]client
	since time.Time
}

func newDocuments(fetch func(context.Context, string) ([]byte, error)) *documents {
	return &documents{fetch: fetch, fetching: make(wait.Lock, maxFetches)}
}

func isDocumentURL(id string) bool {
	u, err := url.Parse(id)
	return err == nil && u.Scheme == "https" && len(u.Path) > 1 && !isUnfitRedirect(id) &&
		!strings.Contains(u.Path+"/", "/../") && !strings.Contains(u.Path+"/", "/./")
}

func (d *documents) client(ctx context.Context, id string) (client, error) {
	d.mu.Lock()
	if len(d.known) >= maxDocuments || time.Since(d.since) > documentLifetime {
		d.known, d.since = map[string]client{}, time.Now()
	}
	c, found := d.known[id]
	d.mu.Unlock()
	if found {
		return c, nil
	}
	c, err := d.read(ctx, id)
	if err != nil {
		return c, fault.Describe(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known[id] = c
	return c, nil
}

func (d *documents) read(ctx context.Context, id string) (client, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if d.fetching.Acquire(ctx) != nil {
		return client{}, errors.New("too many documents are being fetched; try again")
	}
	defer d.fetching.Release()
	text, err := d.fetch(ctx, id)
	if err != nil {
		return client{}, err
	}
	c, err := parseClient(text)
	if err == nil && !rawjson.Value(text).Get("client_id").Is(id) {
		err = errors.New("its client_id is not its own URL")
	}
	return c, err
}

// fetchPublic fetches a URL, but only from a public IP address. It checks the address when it dials, because a DNS name
// may resolve differently each time. It follows no redirect, and uses no HTTP proxy, which would bypass that check.
func fetchPublic(ctx context.Context, address string) ([]byte, error) {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if peer, err := netip.ParseAddrPort(address); err != nil || !weburl.IsPublic(peer.Addr()) {
			return errors.New("not a public address")
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxBody}).RoundTrip(request)
	if err != nil { // Only the operator sees the cause, which would reveal the host names of the private network.
		return nil, fault.ForOperator(err, "it could not be fetched from a public address")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its server answered %d", response.StatusCode)
	}
	return textfile.ReadAll(response.Body, "it", maxBody)
}
