package issuer

// This file has the authorization endpoint: the page on which a caller allows or denies a client.

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/page"
)

// challengeLength is the length of a PKCE S256 challenge, which is a SHA-256 digest in base64url.
const challengeLength = 43

// guessRate is the rate limit on wrong tokens from one address.
func guessRate() units.Rate { return units.Rate{Count: 5, Each: 2 * time.Second} }

// A request is an authorization request whose client and redirect URI have been validated.
type request struct {
	params   url.Values
	client   client
	redirect *url.URL
}

// fromOwnPage protects against cross-site request forgery: it refuses a form that was posted from another origin.
func (i *Issuer) fromOwnPage(serve http.HandlerFunc) http.Handler {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(i.url.Scheme + "://" + i.url.Host) // This cannot fail, since the origin is well formed.
	return protection.Handler(serve)
}

// serveAuthorize shows the login form and handles its submission.
// It stores no state in between, because the form is posted to the same URL, with the same query.
func (i *Issuer) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	limitBody(w, r)
	req, err := i.readRequest(r)
	if err != nil {
		i.showFailure(w, http.StatusBadRequest, err)
		return
	}
	switch known, isWrong := errors.AsType[*problem](i.checkRequest(req.params)); {
	case isWrong && isLoopback(req.redirect):
		i.sendBack(w, req, url.Values{"error": {known.Code}, "error_description": {known.Description}})
	case isWrong: // Anybody can register any redirect URI, so redirecting here would make this page an open redirect.
		i.showFailure(w, http.StatusBadRequest, known)
	case r.Method != http.MethodPost && req.hasEndedIn(r):
		page.Say(w, http.StatusOK, "This login has ended", "To log in again, go back to the client and connect from there.")
	case r.Method != http.MethodPost:
		i.showForm(w, http.StatusOK, req, "")
	case r.PostFormValue("decision") == "deny":
		req.markEnded(w)
		i.sendBack(w, req, url.Values{"error": {"access_denied"}, "error_description": {"the user chose Deny"}})
	default:
		i.allow(w, r, req)
	}
}

func (i *Issuer) readRequest(r *http.Request) (req request, err error) {
	req.params = r.URL.Query()
	if err = checkSingle(req.params); err == nil {
		req.client, err = i.clientOf(r.Context(), req.params.Get("client_id"))
	}
	if err == nil {
		req.redirect, err = req.client.redirect(req.params.Get("redirect_uri"))
	}
	return req, err
}

func (i *Issuer) checkRequest(params url.Values) error {
	switch {
	case params.Get("response_type") != "code":
		return &problem{"unsupported_response_type", "the response_type must be code"}
	case params.Get("code_challenge_method") != "S256" || len(params.Get("code_challenge")) != challengeLength:
		return &problem{"invalid_request", "the client must send a code_challenge, by the method S256"}
	default:
		return i.checkResource(params)
	}
}

func (i *Issuer) allow(w http.ResponseWriter, r *http.Request, req request) {
	from := addressOf(r)
	if wait := i.guesses.Take(from, guessRate(), 1); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait/time.Second)+1))
		i.showForm(w, http.StatusTooManyRequests, req, "Too many wrong tokens. Wait a few seconds, then try again.")
		return
	}
	account, ok := i.opts.Accounts.AccountOf(pastedToken(r.PostFormValue("token")))
	if !ok {
		i.opts.Notef("a wrong token was given at the login page, from %s", from)
		i.showForm(w, http.StatusForbidden, req, "That token is not known here. Check it, or ask for a new one.")
		return
	}
	i.guesses.Return(from, guessRate())
	l := &login{
		ID: rand.Text(), Client: digest(req.params.Get("client_id")), NeedsSecret: req.client.NeedsSecret,
		Challenge: req.params.Get("code_challenge"), Redirect: digest(req.params.Get("redirect_uri")),
	}
	code := l.issue(account, kindCode, codeLifetime)
	if err := i.store.change(r.Context(), account, func(all *logins) { all.add(l) }); err != nil {
		i.showFailure(w, http.StatusServiceUnavailable, i.ownFault(err))
		return
	}
	i.opts.Notef("%s has let %.80q log in, at %.200q", i.opts.Accounts.NameOf(account), req.clientName(), req.destination())
	req.markEnded(w)
	i.sendBack(w, req, url.Values{"code": {code}})
}

// endedCookie holds a digest of the last authorization request that the browser has answered, so that the Back
// button does not show the form again. The cookie grants no access.
const endedCookie = "mcpq_ended_login"

func (req request) markEnded(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: endedCookie, Value: digest(req.params.Encode()), HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (req request) hasEndedIn(r *http.Request) bool {
	cookie, err := r.Cookie(endedCookie)
	return err == nil && cookie.Value == digest(req.params.Encode())
}

// pastedToken strips the quotes, whitespace and "Bearer" prefix that may come with a token copied from a header, a file or a chat.
func pastedToken(text string) string {
	words := strings.Fields(strings.Trim(plain(text), `"'`+"`"))
	if len(words) > 1 && strings.EqualFold(words[len(words)-2], "Bearer") {
		return words[len(words)-1]
	}
	return strings.Join(words, "")
}

// addressOf returns the client address to use for rate limiting. It trusts X-Forwarded-For only from a gateway on this machine.
// An IPv6 address is reduced to its /64 prefix, since a single household has a whole such network.
func addressOf(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	if err != nil || address.IsLoopback() {
		hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
		if last, err := netip.ParseAddr(strings.TrimSpace(hops[len(hops)-1])); err == nil {
			address = last.Unmap()
		}
	}
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked().String()
}

func (i *Issuer) sendBack(w http.ResponseWriter, req request, answer url.Values) {
	if answer.Set("iss", i.url.String()); req.params.Has("state") {
		answer.Set("state", req.params.Get("state"))
	}
	to := *req.redirect
	to.RawQuery = strings.TrimPrefix(to.RawQuery+"&"+answer.Encode(), "&")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Location", to.String())
	w.WriteHeader(http.StatusSeeOther)
}

// destination tells the user where the authorization code will be sent.
// It is built from the redirect URI and not from the client's name, so the client cannot make it misleading.
func (req request) destination() string {
	switch to := req.redirect; {
	case isLoopback(to):
		return "a program on this device (" + to.Host + ")"
	case to.Scheme == "https":
		return to.Host
	default:
		return "the app on this device that opens " + to.Scheme + ": links"
	}
}

// publisher returns the host that serves the client's metadata document, or "" if the client id is not a URL.
func (req request) publisher() string {
	if u, err := url.Parse(req.params.Get("client_id")); err == nil {
		return u.Host
	}
	return ""
}

func (req request) clientName() string { return cmp.Or(plain(req.client.Name), "this client") }

// plain removes non-printing characters, such as the bidirectional controls that reverse the text around them.
func plain(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, text))
}
