package session

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/relay"
	"mcpq/internal/servers/demo"
	"mcpq/internal/store/background"
	"mcpq/internal/store/config"
	"mcpq/internal/target"
	"mcpq/proxy"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

// withServers has each server that is opened be a demo, and notes its start and its end by its first argument.
func withServers(t *testing.T, test func(t *testing.T, ss *servers, events func() string)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		notes := make(chan string, 16)
		ss := &servers{listKey: target.Leaf.Key}
		ss.open = func(_ string, leaf target.Leaf, _ *time.Duration, _ func()) (*proxy.Server, func(), error) {
			notes <- "start " + leaf.Command[0]
			server := demo.New("1")
			return proxy.NewServer(proxy.Options{Target: relay.Target("demo", server)}, proxy.HTTPOptions{Limits: proxy.DefaultLimits(), IsSession: true}), func() {
				server.Close()
				notes <- "stop " + leaf.Command[0]
			}, nil
		}
		defer ss.close()
		test(t, ss, func() string {
			var all []string
			for synctest.Wait(); len(notes) > 0; {
				all = append(all, <-notes)
			}
			return strings.Join(all, ", ")
		})
	})
}

// offerMember offers a group of one member, and returns its key.
func offerMember(ss *servers, command string) string {
	member := &target.Plan{Leaf: target.Leaf{Word: "a", Kind: target.KindCommand, Connection: config.Connection{Command: []string{command}}}}
	return ss.offer(&target.Plan{Leaf: target.Leaf{Word: "g", Kind: target.KindGroup}, Members: []*target.Plan{member}}).Members[0].Held.Key
}

func TestAnEditedMemberStopsBeforeItsSuccessorStarts(t *testing.T) {
	withServers(t, func(t *testing.T, ss *servers, events func() string) {
		old := offerMember(ss, "old")
		puppet.Match(t, events(), "^$")
		rig.Must(ss.use(old))(t)
		rig.Must(ss.use(offerMember(ss, "old")))(t)
		puppet.Match(t, events(), "^start old$")
		rig.Must(ss.use(offerMember(ss, "new")))(t)
		puppet.Match(t, events(), "^stop old, start new$")
		time.Sleep(2 * retiredTime)
		if ss.closeUnwanted(); ss.byKey[old] != nil {
			t.Error("the old member is still offered")
		}
	})
}

func TestAMemberThatNobodyCallsIsStoppedAndCanStartAgain(t *testing.T) {
	withServers(t, func(t *testing.T, ss *servers, events func() string) {
		key := offerMember(ss, "a")
		rig.Must(ss.use(key))(t)
		time.Sleep(unusedTime + time.Second)
		ss.closeUnwanted()
		rig.Must(ss.use(key))(t)
		puppet.Match(t, events(), "^start a, stop a, start a$")
	})
}

func TestTheNoteOnASecondServerComparesWithTheMostSimilar(t *testing.T) {
	job := &Job{Plan: &target.Plan{Leaf: target.Leaf{Word: "a"}}, Fingerprint: target.Fingerprint{"the folder": "1", "the login": "1"}}
	kept := []background.Record{
		{Name: "b+0", Server: "b", Fingerprint: job.Fingerprint},
		{Name: "a+1", Server: "a", Fingerprint: target.Fingerprint{"the folder": "2", "the login": "2"}},
		{Name: "a+2", Server: "a", Fingerprint: target.Fingerprint{"the folder": "2", "the login": "1"}},
	}
	puppet.Match(t, secondServerNote(job, kept), `session a\+2; what differs: the folder$`)
	puppet.Match(t, secondServerNote(job, kept[:1]), "^$")
}
