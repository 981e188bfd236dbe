// Package page writes the web pages that a person sees during a login.
package page

import (
	_ "embed"
	"fmt"
	"html"
	"net/http"
)

//go:embed page.html
var frame string

// Say shows a heading and a paragraph.
func Say(w http.ResponseWriter, status int, heading, text string) {
	Show(w, status, "<h1>"+html.EscapeString(heading)+"</h1>\n<p>"+html.EscapeString(text)+"</p>")
}

// Show writes a page whose body is HTML, which the caller must escape. The content security policy has no form-action, because a browser would
// also apply that to the redirect that follows a form.
func Show(w http.ResponseWriter, status int, body string) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "%s<main>\n%s\n</main>\n", frame, body) // A client that has gone needs no answer.
}
