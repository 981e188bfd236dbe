package proxy

import (
	"cmp"
	"crypto/tls"
	"net/http"
	"time"

	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/frame"
)

// HTTPOptions configure a Server. The zero value serves anybody who can reach it, within the default limits.
type HTTPOptions struct {
	Limits
	// AllowOrigins and AllowHosts list the Origin and Host values that are allowed in addition to loopback. "*" allows all.
	AllowOrigins, AllowHosts []string
	// Identify, if set, returns the caller behind a request, or writes the refusal and returns false.
	Identify func(w http.ResponseWriter, r *http.Request) (caller Caller, ok bool)
	// Public holds extra handlers, by ServeMux pattern, that are served without calling Identify.
	Public map[string]http.Handler
	// Open is like Public, but also skips the Origin check. These handlers deal with cross-origin requests themselves.
	Open map[string]http.Handler
	// IsScraper, if set, reports whether a request may read /metrics without passing Identify. If
	// IsScraper is set and Identify is not, no other request may read /metrics.
	IsScraper func(*http.Request) bool
	// Card is the public server card. If both Card and Identify are nil, a card is generated from the upstream server's information.
	Card []byte
	// PublicURL, if set, is where clients reach Path.
	PublicURL string
	TLS       *tls.Config
	// IsSession is set for a background session, whose socket only the operator's own processes can reach.
	// A request's origin is then taken from its header, and failures are reported in full detail. A legacy
	// client's disconnecting also cancels its request, which it does not do over a network.
	IsSession bool
}

func (o *HTTPOptions) identifiesCallers() bool { return o.Identify != nil }

type callerKey struct{}

// callerOf returns the caller that was admitted for a request.
func callerOf(r *http.Request) Caller {
	c, _ := r.Context().Value(callerKey{}).(Caller) // A request that has not been authenticated gets the zero Caller.
	return c
}

// originOf returns the Origin of a request. The client argument distinguishes the hosts of one caller.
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

// Limits bound the resources that clients can make a Server use. A size or count of zero means the value in DefaultLimits.
type Limits struct {
	Body                         int
	Sessions, Starting           int
	InFlight, InFlightPerSession int
	// Memory bounds the bytes of the requests and unread answers that are held.
	// Zero means 256 MiB, or twice Body if that is more.
	Memory int
	// Idle and Lifetime are the idle time and the age after which a session is ended. Zero means never.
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
