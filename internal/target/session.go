package target

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/relay"
	"mcpq/internal/relay/middleware"
	"mcpq/internal/relay/ondemand"
	"mcpq/internal/store/background"
	"mcpq/internal/store/config"
	"mcpq/internal/store/recording"
)

// This file has what a background session tells its clients: the plan that it was started for. The session holds only
// the plan's real servers. Each client runs the groups and applies the rules itself, where it knows who is calling.

// RootKey is the Held.Key of a session's server, unless that is a member of a group.
const RootKey = "root"

// A Published is the body of the answer to background.Record.Plan.
type Published struct {
	Plan *Plan
	Extras
}

// Extras are the flags of a session that its clients apply.
type Extras struct {
	OnDemand, Repair bool   `json:",omitzero"`
	RecordFile       string `json:",omitzero"`
}

// Held says how a session offers one of its servers.
type Held struct {
	Key string
	// ListKey is a digest of the server and its login, under which its lists are stored.
	ListKey string `json:",omitzero"`
	// Location is that of the server's plan.
	Location string `json:",omitzero"`
	RunState

	session *background.Record
}

// RunState is how far a server in a session has got.
type RunState struct {
	// IsRunning is set if it has started, and so knows better than any stored list.
	IsRunning bool `json:",omitzero"`
	// WasUsed is set once any client has called it, after which its lists may change.
	WasUsed bool `json:",omitzero"`
}

// ForClients returns a plan without its commands, addresses and credentials. Hold is called
// with each real server in it, and with the names of the members that lead to that.
func (p *Plan) ForClients(hold func(path []string, leaf *Plan) *Held) *Plan {
	return p.forClients(nil, hold)
}

func (p *Plan) forClients(path []string, hold func([]string, *Plan) *Held) *Plan {
	shown := &Plan{Terms: p.Terms, Failure: p.Failure, Version: p.Version, Leaf: Leaf{
		Kind: p.Kind, Word: p.Word, Connection: config.Connection{ConnectTimeout: p.ConnectTimeout, MaxMessage: p.MaxMessage},
	}}
	if !IsName(p.Word) {
		shown.Word = p.String()
	}
	switch {
	case p.Failure != nil:
	case p.IsSession(), p.IsGroup():
		shown.Alias, shown.Path = p.Alias, p.Path
	default:
		shown.Held = hold(path, p)
	}
	for _, m := range p.Members {
		shown.Members = append(shown.Members, m.forClients(append(slices.Clip(path), m.Word), hold))
	}
	return shown
}

// enterSessions has the route's source give what a session holds, for as long as the plan names one.
func (r *Route) enterSessions(ctx context.Context) error {
	for p := r.source.Current(); p.IsSession(); p = r.source.Current() {
		if slices.Contains(r.sessions, p.Path) {
			return fault.Usage.Errorf("session %q leads back to itself, and is left out", p.Path)
		}
		s := &sessionSource{outer: r.source, limit: r.ConnectLimit()}
		slot, record, err := r.opener.findSession(p)
		if err != nil {
			return err
		}
		s.slot, s.version = slot, r.opener.Version
		published, err := s.fetch(ctx, record)
		if err != nil {
			return err
		}
		r.source, r.sessions, r.names = s, append(slices.Clip(r.sessions), p.Path), append(r.names, published.Plan.Word)
		r.Timeout = s.Current().Timeout
		r.extras = Extras{
			OnDemand: r.extras.OnDemand || published.OnDemand, Repair: r.extras.Repair || published.Repair,
			RecordFile: cmp.Or(r.extras.RecordFile, published.RecordFile),
		}
	}
	return nil
}

func (o *Opener) findSession(p *Plan) (background.Slot, *background.Record, error) {
	slot, err := background.Named(p.Path)
	if err != nil {
		return slot, nil, err
	}
	record, err := slot.Running()
	if record == nil {
		return slot, nil, cmp.Or(err, fault.Connection.Errorf("session %q is not running; start it with: mcpq session start %s SERVER", p.Path, p.Path))
	}
	o.noteSession(slot, record, "the server of session "+p.Path)
	if p.Env != nil || p.Headers != nil || p.CleanEnv || p.HeaderCommand.Line != "" {
		o.Streams.Warn(`--env and --header do not reach a running session; give them to "mcpq session start"`)
	}
	return slot, record, record.CheckVersion(o.Version)
}

// addExtras applies those that change what a command sees. A member is spared tools on demand, which would hide its real
// ones from the rules in front of the group, and for the same reason a bridge applies that flag in front of its own gate.
func (r *Route) addExtras() error {
	o := r.opener
	if r.extras.Repair {
		r.Options.Intercept = relay.Around(relay.Intercept(middleware.Repair(o.log(slog.LevelWarn))), r.Options.Intercept)
	}
	if r.extras.RecordFile != "" {
		out, err := recording.Append(r.extras.RecordFile, &o.Streams.Secrets, o.Streams.Warn)
		if err != nil {
			return fault.Usage.Errorf("the --record of %s: %w", r, err)
		}
		r.record(out)
	}
	if r.extras.OnDemand && !o.ForHosts && !o.isForMember {
		r.Options.Intercept = relay.Around(relay.Intercept(ondemand.Middleware(true)), r.Options.Intercept)
	}
	return nil
}

// A sessionSource gives the plan of a session, under the terms of the entry that names that.
type sessionSource struct {
	outer   planSource
	slot    background.Slot
	version string
	limit   time.Duration

	// asking is held while the session is asked again.
	asking sync.Mutex

	mu sync.Mutex
	// text is the session's last answer, which came at fetched and had inner.
	text    []byte
	fetched time.Time
	inner   *Plan
	// merged is inner under the terms of mergedWith.
	merged, mergedWith *Plan
}

func (s *sessionSource) fetch(ctx context.Context, session *background.Record) (published Published, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limit, session.NoAnswer())
	defer cancel()
	text, err := session.Plan(ctx)
	if err != nil {
		return published, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetched = time.Now(); bytes.Equal(text, s.text) {
		return published, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // A rule that is not understood must not be passed over.
	if err := decoder.Decode(&published); err != nil || published.Plan == nil {
		return published, session.OfAnotherVersion()
	}
	for _, leaf := range published.Plan.Leaves() {
		if leaf.Held != nil {
			leaf.Held.session = session
		}
	}
	s.text, s.inner, s.merged = text, published.Plan, nil
	return published, nil
}

// Refresh keeps the last plan if the session does not give one. Its servers then fail, and say why.
func (s *sessionSource) Refresh() {
	const recently, patience = 100 * time.Millisecond, 2 * time.Second
	s.outer.Refresh()
	if !s.asking.TryLock() {
		return
	}
	defer s.asking.Unlock()
	s.mu.Lock()
	isRecent := time.Since(s.fetched) < recently
	s.mu.Unlock()
	if isRecent {
		return
	}
	if record, _ := s.slot.Running(); record != nil && record.CheckVersion(s.version) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, _ = s.fetch(ctx, record)
	}
}

func (s *sessionSource) Current() *Plan {
	outer := s.outer.Current()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.merged == nil || s.mergedWith != outer {
		merged := *s.inner
		merged.Terms = outer.Over(merged.Terms)
		s.merged, s.mergedWith = &merged, outer
	}
	return s.merged
}
