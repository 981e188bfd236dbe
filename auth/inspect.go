package auth

import (
	"context"
	"slices"

	"mcpq/internal/base/fault"
)

// CheckMetadata returns what would keep another client from logging in, or nil if the server asks
// for no OAuth. It only reads, and does not heed the settings by which a user works around a fault.
func (c *Client) CheckMetadata(ctx context.Context) error {
	ch := c.provoke(ctx)
	f := c.newFlow(ctx, new(login))
	defer f.close()
	if !ch.stated {
		return nil
	}
	metadata, err := f.findResource(ctx, ch)
	switch {
	case err != nil:
		return err
	case metadata == nil && ch.metadataURL == "": // A server may want no more than a key.
		return nil
	case metadata == nil:
		return fault.Auth.Errorf("its challenge names %s, which is no metadata with an authorization server", ch.metadataURL)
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
