package proxy

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"mcpq/internal/wire/card"
	"mcpq/internal/wire/rawjson"
)

// serveCard serves the server card. The card is public, so it needs no authentication and any origin may read it.
func (s *Server) serveCard(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Methods", "GET")
	header.Set("Access-Control-Allow-Headers", "Content-Type, If-None-Match")
	header.Set("Access-Control-Expose-Headers", "ETag")
	switch {
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", http.MethodGet)
		http.Error(w, "a card can only be read", http.StatusMethodNotAllowed)
	case s.opts.Card == nil && s.opts.identifiesCallers():
		http.Error(w, "this server has no public card", http.StatusNotFound)
	default:
		s.writeCard(w, r)
	}
}

func (s *Server) writeCard(w http.ResponseWriter, r *http.Request) {
	reached := url.URL{Scheme: "http", Host: r.Host, Path: Path}
	if r.TLS != nil {
		reached.Scheme = "https"
	}
	if public, err := url.Parse(s.opts.PublicURL); err == nil && public.Host != "" {
		reached = *public
	}
	document := rawjson.Value(s.opts.Card)
	if document == nil {
		server, err := s.Connect(r.Context())
		if err != nil {
			s.log.Warn("no card could be made", "error", err)
			http.Error(w, "the upstream server is unavailable", http.StatusServiceUnavailable)
			return
		}
		document = card.Of(server.Info, reached.Hostname())
	}
	document = card.At(document, reached.String()).Compact()
	w.Header().Set("Content-Type", card.MediaType)
	w.Header().Set("Cache-Control", "public, max-age=3600")
	w.Header().Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(document)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(document))
}
