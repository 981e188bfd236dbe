package auth

import (
	"context"
	"slices"

	"mcpq/internal/base/fault"
)

// CheckMetadata returns an error if the server's OAuth metadata would keep another client from logging in. It returns nil if the
// server does not use OAuth. It changes nothing, and ignores the settings with which a user can work around faulty metadata.
func (c *Client) CheckMetadata(ctx context.Context) error {
	ch := c.fetchChallenge(ctx)
	f := c.newFlow(ctx, new(login))
	defer f.close()
	if !ch.stated {
		return nil
	}
	metadata, err := f.findResource(ctx, ch)
	switch {
	case err != nil:
		return err
	case metadata == nil && ch.metadataURL == "": // The server may only want an API key.
		return nil
	case metadata == nil:
		return fault.Auth.Errorf("its challenge names %s, but that URL has no resource metadata that lists an authorization server", ch.metadataURL)
	}
	if err := f.findProvider(ctx, metadata); err != nil {
		return err
	}
	switch p := f.Provider; {
	case p.TokenEndpoint == "":
		return fault.Auth.Errorf("the metadata of %s has no token_endpoint", p.Issuer)
	case p.AuthorizationEndpoint != "" && !slices.Contains(p.PKCEMethods, "S256"):
		return fault.Auth.Errorf("the metadata of %s has no S256 in code_challenge_methods_supported", p.Issuer)
	default:
		return nil
	}
}
