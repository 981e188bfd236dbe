package admit

import (
	"context"

	"mcpq/internal/relay/caller"
	"mcpq/internal/store/callers"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// A Roster holds the current contents of a callers file. It is safe for concurrent use. A nil Roster has no callers.
type Roster struct{ now followed[index] }

type index struct {
	// byToken is keyed by token digest, and byAccount by the account id that the built-in issuer uses.
	byToken, byAccount map[string]*member
	forJWTs            []*member
}

type member struct {
	callers.Entry
	rule    *caller.Access
	account string
}

// FollowRoster reads a callers file, and reloads it on each change until ctx ends.
func FollowRoster(ctx context.Context, path string, log Log) (*Roster, error) {
	r := new(Roster)
	return r, r.now.follow(ctx, path, func(text []byte) (*index, error) {
		entries, err := callers.Parse(path, text)
		if err == nil && entries == nil {
			log.Warn(path + ` has no callers, so nobody is let in by it; add one with "mcpq caller add"`)
		}
		return newIndex(entries), err
	}, log)
}

func newIndex(entries []callers.Entry) *index {
	all := &index{byToken: map[string]*member{}, byAccount: map[string]*member{}}
	for _, e := range entries {
		// The account id depends on the token, so rotating a caller's token ends all of the caller's logins.
		m := &member{e, e.Access(), home.Name(e.Name, e.TokenSHA256)}
		if e.IsForJWTs() {
			all.forJWTs = append(all.forJWTs, m)
		} else {
			all.byToken[e.TokenSHA256], all.byAccount[m.account] = m, m
		}
	}
	return all
}

func (r *Roster) index() *index {
	if r == nil {
		return new(index)
	}
	return r.now.Load()
}

// HasRulesForJWTs reports whether any caller in the file is matched by JWT claims.
func (r *Roster) HasRulesForJWTs() bool { return r.index().forJWTs != nil }

// AccountOf implements issuer.Accounts.
func (r *Roster) AccountOf(token string) (account string, ok bool) {
	if m := r.index().byToken[callers.Digest(token)]; m != nil {
		return m.account, true
	}
	return "", false
}

// NameOf implements issuer.Accounts.
func (r *Roster) NameOf(account string) string {
	if m := r.index().byAccount[account]; m != nil {
		return m.Name
	}
	return ""
}

func (r *Roster) ruleOf(account string) (*caller.Access, bool) {
	if m := r.index().byAccount[account]; m != nil {
		return m.rule, true
	}
	return nil, false
}

// ruleFor returns the first rule that matches a JWT.
func (r *Roster) ruleFor(claims rawjson.Value) (*caller.Access, bool) {
	for _, m := range r.index().forJWTs {
		if m.Matches(claims) {
			return m.rule, true
		}
	}
	return nil, false
}
