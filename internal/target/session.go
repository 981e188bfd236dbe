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

// This file defines the plan that a background session publishes to its clients. The session runs only the plan's real servers. Each client runs
// the groups and applies the rules itself, because only the client knows who is calling.

// RootKey is the Held.Key of a session's server if the session holds a single server and not a group.
const RootKey = "root"

// A Published is the body of the answer to background.Record.Plan.
type Published struct {
	Plan *Plan
	Extras
}

// CheckCurrent returns an error if the session runs a server whose entry has changed.
func (p Published) CheckCurrent(session string) error {
	plan := p.Plan.firstOutdated()
	if plan == nil {
		return nil
	}
	return fault.Usage.Errorf("session %q runs %s with its earlier settings: %s\nto apply new settings, run: mcpq session stop %[1]s, and start it again",
		session, plan.Word, plan.Outdated)
}

// Extras are the flags of a session that its clients apply.
type Extras struct {
	OnDemand, Repair bool   `json:",omitzero"`
	RecordFile       string `json:",omitzero"`
}

// Held describes a server that runs in a session.
type Held struct {
	Key string
	// ListKey is a digest of the server and its login. It is part of the cache key for the server's lists.
	ListKey string `json:",omitzero"`
	// IdentityWithoutCredentials is the identity, without credentials, of the server's plan.
	IdentityWithoutCredentials string `json:",omitzero"`
	RunState

	session *background.Record
}

// RunState is the state of a server in a session.
type RunState struct {
	// IsRunning is set once the server has started. It should then be asked instead of the cache.
	IsRunning bool `json:",omitzero"`
	// WasUsed is set once any client has called the server. A call may change the server's lists.
	WasUsed bool `json:",omitzero"`
}

// ForClients returns a copy of the plan without commands, addresses and credentials. It calls hold for each real server,
// with the path of member names that leads to it.
func (p *Plan) ForClients(hold func(path []string, leaf *Plan) *Held) *Plan {
	return p.forClients(nil, hold)
}

func (p *Plan) forClients(path []string, hold func([]string, *Plan) *Held) *Plan {
	shown := &Plan{Terms: p.Terms, Failure: p.Failure, Version: p.Version, Outdated: p.Outdated, Leaf: Leaf{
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

// enterSessions replaces the route's source with the plan of the session that it names. It repeats this while the new plan names a session too.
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
		if err := published.CheckCurrent(record.Name); err != nil {
			r.opener.Streams.Warn(err.Error())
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
	if p.hasLoginOptions() {
		o.Streams.Warn(`login options such as --profile do not reach a running session, which uses its own login; give them to "mcpq session start"`)
	}
	return slot, record, record.CheckVersion(o.Version)
}

// addExtras applies the session's flags that change what a command sees. On-demand tools would hide the real tools from any rules in front of
// them. So that flag is skipped for a group member, and for a bridge, which applies it in front of its own gate.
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

// A sessionSource provides a session's plan, with the Terms of the entry that names the session applied on top.
type sessionSource struct {
	outer   planSource
	slot    background.Slot
	version string
	limit   time.Duration

	// asking is held while Refresh fetches the plan.
	asking sync.Mutex

	mu sync.Mutex
	// text is the session's last answer, fetched is when it arrived, and inner is the plan that it contained.
	text    []byte
	fetched time.Time
	inner   *Plan
	// merged is inner with the Terms of mergedWith applied on top.
	merged, mergedWith *Plan
}

func (s *sessionSource) fetch(ctx context.Context, session *background.Record) (published Published, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.limit, session.TimeoutError())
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
	decoder.DisallowUnknownFields() // An unknown rule must not be silently ignored.
	if err := decoder.Decode(&published); err != nil || published.Plan == nil {
		return published, session.VersionError()
	}
	for _, leaf := range published.Plan.Leaves() {
		if leaf.Held != nil {
			leaf.Held.session = session
		}
	}
	s.text, s.inner, s.merged = text, published.Plan, nil
	return published, nil
}

// Refresh fetches the session's plan again. If that fails, it keeps the last plan, and requests to the session's servers report the error.
func (s *sessionSource) Refresh() {
	const recently, timeout = 100 * time.Millisecond, 2 * time.Second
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
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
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
