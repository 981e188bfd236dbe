package target

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/card"
	"mcpq/internal/wire/rawjson"
)

const (
	maxCard  = 1 << 20
	cardTime = 5 * time.Second
)

// Card fetches the server card of an HTTP server, without sending credentials. Most servers have no card and answer unpredictably, so Card
// returns nil on any failure.
func (r *Route) Card(ctx context.Context) rawjson.Value {
	address, err := url.Parse(r.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil
	}
	transport, err := r.HTTPTransport()
	if err != nil {
		return nil
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, cardTime)
	defer cancel()
	address = address.JoinPath(card.Path)
	address.User, address.RawQuery = nil, ""
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil) // The URL is known to be valid.
	request.Header.Set("Accept", card.MediaType+", application/json")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return nil
	}
	text, _ := textfile.ReadAll(response.Body, "the card", maxCard) // A truncated body fails to parse below.
	if document, err := rawjson.Parse(text); err == nil && document.Get("name").Text() != "" {
		return document.OneLine()
	}
	return nil
}
