package auth_test

import (
	"fmt"
	"net/http/httptest"
	"net/url"
	"testing"

	"mcpq/auth"
	"mcpq/test/peer"
	"mcpq/test/puppet"
	"mcpq/test/rig"
)

func TestAClientNeedsOnlyItsServerAndNamesFields(t *testing.T) {
	t.Setenv("MCPQ_HOME", t.TempDir())
	provider := httptest.NewServer(peer.NewProvider(nil))
	defer provider.Close()
	token := func(settings auth.Settings) string {
		client := auth.NewClient(auth.Options{Server: rig.Must(url.Parse(provider.URL + "/mcp"))(t), Settings: settings})
		defer client.Close()
		return fmt.Sprint(client.Token(t.Context()))
	}
	puppet.Match(t, token(auth.Settings{}), "needs a login; run: Client.Login$")
	puppet.Match(t, token(auth.Settings{Grant: auth.GrantClientCredentials}), "^Grant client-credentials needs ClientID$")
	puppet.Match(t, token(auth.Settings{Grant: auth.GrantClientCredentials, ClientID: "known", ClientSecret: peer.ClientSecret}), "^SECRET.*<nil>$")
}
