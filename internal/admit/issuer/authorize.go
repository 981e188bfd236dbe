package issuer

// This file has the page at which a caller lets a client in.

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

// challengeLength is that of a SHA-256 digest in base64url.
const challengeLength = 43

// guessRate is how often one address may give a wrong token.
func guessRate() units.Rate { return units.Rate{Count: 5, Each: 2 * time.Second} }

// A request is an authorization request whose client and redirect are in order.
type request struct {
	params   url.Values
	client   client
	redirect *url.URL
}

// fromOwnPage refuses a form that another site's page has posted.
func (i *Issuer) fromOwnPage(serve http.HandlerFunc) http.Handler {
	protection := http.NewCrossOriginProtection()
	_ = protection.AddTrustedOrigin(i.url.Scheme + "://" + i.url.Host) // That is a well-formed origin.
	return protection.Handler(serve)
}

// serveAuthorize keeps nothing between showing the page and taking its form, which is posted to the same URL.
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
	case isWrong: // Anybody can register any site, so a link to this page must not lead there by itself.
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

// endedCookie has a digest of the last request that a browser has answered, so that Back does not show its form again. It grants nothing.
const endedCookie = "mcpq_ended_login"

func (req request) markEnded(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: endedCookie, Value: digest(req.params.Encode()), HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (req request) hasEndedIn(r *http.Request) bool {
	cookie, err := r.Cookie(endedCookie)
	return err == nil && cookie.Value == digest(req.params.Encode())
}

// pastedToken drops what comes along when a token is copied from a header, a file or a chat.
func pastedToken(text string) string {
	words := strings.Fields(strings.Trim(plain(text), `"'`+"`"))
	if len(words) > 1 && strings.EqualFold(words[len(words)-2], "Bearer") {
		return words[len(words)-1]
	}
	return strings.Join(words, "")
}

// addressOf believes only a gateway on this machine about whom it speaks for. One home has a whole IPv6 network.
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

// destination says where the code will go, in words that the client cannot choose.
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

// publisher returns the site that vouches for the client's name, if one does.
func (req request) publisher() string {
	if u, err := url.Parse(req.params.Get("client_id")); err == nil {
		return u.Host
	}
	return ""
}

func (req request) clientName() string { return cmp.Or(plain(req.client.Name), "this client") }

// plain drops what does not print, such as the marks that turn the text around it.
func plain(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, text))
}
