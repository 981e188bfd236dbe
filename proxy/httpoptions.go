package proxy

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"time"

	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/frame"
)

// HTTPOptions configure the HTTP face. The zero value serves anybody who can reach it, within the default limits.
type HTTPOptions struct {
	Limits
	// AllowOrigins and AllowHosts add to the loopback ones. "*" allows all.
	AllowOrigins, AllowHosts []string
	// Identify, if set, returns the caller behind a request, or writes the refusal and returns false.
	Identify func(w http.ResponseWriter, r *http.Request) (caller Caller, ok bool)
	// Public holds handlers, by pattern, that need no admission.
	Public map[string]http.Handler
	// Open is like Public, for handlers that see to requests from other origins by themselves.
	Open map[string]http.Handler
	// IsScraper, if set, lets a request read /metrics without being admitted. Without a guard, no other may.
	IsScraper func(*http.Request) bool
	// Card is the server card. Without one, a server that has no guard gets one made of its own information.
	Card []byte
	// PublicURL, if set, is where clients reach Path.
	PublicURL string
	TLS       *tls.Config
	// IsSession is for a background session, whose socket only the operator's own processes can reach. Each request says whose
	// it is, and is told all of a failure. A legacy client that hangs up has cancelled, which over a network it has not.
	IsSession bool
}

func (o *HTTPOptions) identifiesCallers() bool { return o.Identify != nil }

type callerKey struct{}

// callerOf returns the caller that was admitted for a request.
func callerOf(r *http.Request) Caller {
	c, _ := r.Context().Value(callerKey{}).(Caller) // One that has not been admitted is nobody's.
	return c
}

// originOf returns whose a request is. Client tells the hosts of one caller apart.
func (o *HTTPOptions) originOf(r *http.Request, client string) *caller.Origin {
	if o.IsSession {
		return caller.Decode(r.Header.Get(caller.Header))
	}
	return caller.From(callerOf(r), client)
}

func (o *HTTPOptions) identify(w http.ResponseWriter, r *http.Request) (Caller, bool) {
	if o.Identify == nil {
		return Caller{}, true
	}
	return o.Identify(w, r)
}

// Limits bound what clients can make the HTTP face do. A size or count of zero is that of DefaultLimits.
type Limits struct {
	Body                         int
	Sessions, Starting           int
	InFlight, InFlightPerSession int
	// Memory bounds the bytes of the requests and unread answers that are held.
	// Zero means 256 MiB, or twice Body if that is more.
	Memory int
	// Idle and Lifetime end a session. Zero means never.
	Idle, Lifetime time.Duration
	// Drain is how long requests in flight may take once serving has stopped.
	Drain time.Duration
}

// DefaultLimits returns the limits that suit most uses.
func DefaultLimits() Limits {
	return Limits{
		Body: frame.DefaultLimit, Sessions: 64, Starting: 16, InFlight: 1024, InFlightPerSession: 128,
		Idle: 15 * time.Minute, Lifetime: 24 * time.Hour, Drain: 10 * time.Second,
	}
}

func (l Limits) orDefault() Limits {
	usual := DefaultLimits()
	l.Body, l.Sessions, l.Starting = cmp.Or(l.Body, usual.Body), cmp.Or(l.Sessions, usual.Sessions), cmp.Or(l.Starting, usual.Starting)
	l.InFlight, l.InFlightPerSession = cmp.Or(l.InFlight, usual.InFlight), cmp.Or(l.InFlightPerSession, usual.InFlightPerSession)
	l.Memory = cmp.Or(l.Memory, max(defaultMemory, 2*l.Body))
	return l
}
