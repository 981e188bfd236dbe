package commands

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"mcpq/internal/store/background"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
	"mcpq/output"
)

const (
	// maxSurveyed is how many servers are asked at once.
	maxSurveyed = 32
	// surveyTimeout is how long each has, where the user sets no limit.
	surveyTimeout = 20 * time.Second
)

// A knownServer is a word that can stand for SERVER, or could but for its State.
type knownServer struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	Source string `json:"source"`
	Host   string `json:"host,omitzero"`
	State  string `json:"state"`
}

const stateUsable = "ok"

func knownServers(finder config.Finder) ([]knownServer, error) {
	entries, err := finder.All()
	var known []knownServer
	builtIn := knownServer{Name: demoServer, Target: "the built-in server", Source: "built-in", State: stateUsable}
	for _, entry := range entries {
		known = append(known, knownServer{entry.Name, entry.Target(), entry.Path, entry.Host, stateOf(entry)})
		if entry.Name == demoServer && entry.Usable() {
			builtIn.State = "shadowed"
		}
	}
	if finder.Only != "" {
		return known, err
	}
	sessions, _ := background.All() // with no home there are none
	for _, session := range sessions {
		known = append(known, knownServer{Name: sessionPrefix + session.Name, Target: session.Server, Source: "session", State: stateUsable})
	}
	return append(known, builtIn), err
}

func stateOf(entry config.Entry) string {
	switch {
	case entry.Untrusted:
		return "untrusted"
	case entry.Disabled():
		return "disabled"
	case entry.Shadowed:
		return "shadowed"
	default:
		return stateUsable
	}
}

func (a *app) listServers(ctx context.Context, o *listOptions, printer *output.Printer) error {
	known, err := knownServers(a.finder(o.configFile))
	if err != nil {
		return err
	}
	known = slices.DeleteFunc(known, func(s knownServer) bool { return !o.matches(s.Name, s.Target) })
	if printer.Structured() {
		return printer.Value(ctx, rawjson.Of(known))
	}
	heading, rows := []string{"SERVER", "TARGET", "SOURCE", "STATE"}, make([][]string, len(known))
	for i, s := range known {
		if rows[i] = []string{s.Name, s.Target, s.Source, s.State}; printer.Aligned() { // the last column is cut to fit
			heading, rows[i] = []string{"SERVER", "STATE", "SOURCE", "TARGET"}, []string{s.Name, s.State, withTilde(s.Source), s.Target}
		}
	}
	return printer.Table(heading, rows)
}

func (a *app) usableServers(configFile string) (names []string, err error) {
	known, err := knownServers(a.finder(configFile))
	for _, s := range known {
		if s.State == stateUsable {
			names = append(names, s.Name)
		}
	}
	return names, err
}

// surveying keeps any one of many servers from holding up the rest.
func (o *connectOptions) surveying() {
	o.noLogin = !o.forceLogin
	o.given.Timeout = cmp.Or(o.given.Timeout, surveyTimeout)
	o.given.ConnectTimeout = cmp.Or(o.given.ConnectTimeout, o.given.Timeout)
}

func forEach(names []string, do func(i int, name string)) {
	var all sync.WaitGroup
	slots := make(chan struct{}, maxSurveyed)
	for i, name := range names {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			do(i, name)
		})
	}
	all.Wait()
}

func withTilde(path string) string {
	if dir, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, dir+string(os.PathSeparator)) {
		return "~" + path[len(dir):]
	}
	return path
}
