package auth

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/bearer"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
)

// resourceMetadata is a server's RFC 9728 document.
type resourceMetadata struct {
	// Resource is a string, though some servers give an array of them.
	Resource             rawjson.Value `json:"resource"`
	AuthorizationServers []string      `json:"authorization_servers"`
	Scopes               []string      `json:"scopes_supported,omitzero"`
	RequiresDPoP         bool          `json:"dpop_bound_access_tokens_required,omitzero"`
}

// provider is an authorization server's RFC 8414 document.
type provider struct {
	Issuer                string   `json:"issuer"`
	AuthorizationEndpoint string   `json:"authorization_endpoint,omitzero"`
	TokenEndpoint         string   `json:"token_endpoint"`
	RegistrationEndpoint  string   `json:"registration_endpoint,omitzero"`
	DeviceEndpoint        string   `json:"device_authorization_endpoint,omitzero"`
	RevocationEndpoint    string   `json:"revocation_endpoint,omitzero"`
	JWKSURI               string   `json:"jwks_uri,omitzero"`
	Scopes                []string `json:"scopes_supported,omitzero"`
	Grants                []string `json:"grant_types_supported,omitzero"`
	AuthMethods           []string `json:"token_endpoint_auth_methods_supported,omitzero"`
	PKCEMethods           []string `json:"code_challenge_methods_supported,omitzero"`
	AcceptsMetadataURL    bool     `json:"client_id_metadata_document_supported,omitzero"`
	NamesItself           bool     `json:"authorization_response_iss_parameter_supported,omitzero"`

	source string // source is the URL of the document. It is empty if the endpoints were not discovered.
}

// A flow is one operation with a provider, such as a login, a renewal or a revocation. It fills in its login as it proceeds.
type flow struct {
	*fetcher
	*login
	owner *Client
	// isUnadvertised is set where the provider did not come from a server's metadata.
	isUnadvertised bool
	// reusedClient is set where the client comes from an earlier registration.
	reusedClient bool
	// addedOffline is set if mcpq added the offline_access scope without the user asking for it.
	addedOffline bool
	// callback is the open callback, if any. The browser's request waits there for the result of the login.
	callback *callback
}

func (c *Client) newFlow(ctx context.Context, l *login) *flow {
	return &flow{fetcher: c.newFetcher(ctx, l.Settings), login: l, owner: c}
}

// plan discovers the provider, and chooses the scopes, the resource and whether to use DPoP.
func (f *flow) plan(ctx context.Context, ch challenge, previous *login) (err error) {
	var metadata *resourceMetadata
	if f.Settings.TokenEndpoint != "" {
		f.Provider = provider{Issuer: cmp.Or(f.Settings.Issuer, f.Settings.TokenEndpoint), TokenEndpoint: f.Settings.TokenEndpoint}
	} else if metadata, err = f.findResource(ctx, ch); err == nil {
		err = f.findProvider(ctx, metadata)
	}
	if err != nil {
		return err
	}
	if previous != nil && previous.Provider.Issuer != f.Provider.Issuer {
		if f.Settings.ClientID != "" && f.Settings.Issuer == "" {
			return fault.Auth.Errorf(f.names.In("client %q belongs to %s, but the server now names %s; if that is right, pass it as {Issuer}"),
				f.Settings.ClientID, previous.Provider.Issuer, f.Provider.Issuer)
		}
		previous = nil
	}
	metadata = cmp.Or(metadata, &resourceMetadata{})
	f.Scopes = f.chooseScopes(ch, metadata, previous)
	f.Asked = append([]string{}, f.Scopes...)
	if previous != nil {
		f.Quirks = previous.Quirks
	}
	if !f.Settings.NoResource {
		f.Resource = cmp.Or(f.Settings.Resource, metadata.resourceFor(f.owner.opts.Server), canonical(f.owner.opts.Server))
	}
	if f.Settings.DPoP == Always || f.Settings.DPoP != Never && (ch.dpop || metadata.RequiresDPoP) {
		f.DPoPKey, err = newProofKey()
	}
	return err
}

// chooseScopes returns the scopes to request. It takes them from the settings, the challenge or the
// server's metadata, and keeps those of the previous login.
func (f *flow) chooseScopes(ch challenge, metadata *resourceMetadata, previous *login) []string {
	scopes := f.Settings.Scopes
	switch {
	case ch.wantsScope():
		scopes = union(scopes, ch.scopes)
	case scopes != nil:
	case ch.scopes != nil:
		scopes = ch.scopes
	default:
		scopes = metadata.Scopes
	}
	if previous != nil {
		scopes = union(previous.scopesToKeep(), scopes)
	}
	// Never request offline_access alone, because that would replace the provider's default scopes.
	if len(scopes) > 0 && f.Settings.Grant.needsPerson() && slices.Contains(f.Provider.Scopes, offlineAccess) && f.Provider.offers(grantTypeRefresh) {
		f.addedOffline = !slices.Contains(f.Settings.Scopes, offlineAccess)
		scopes = append(slices.Clip(scopes), offlineAccess)
	}
	return union(scopes)
}

// offers reports whether the provider supports a grant type. A provider that lists none is assumed to support all.
func (p *provider) offers(grantType string) bool {
	return p.Grants == nil || slices.Contains(p.Grants, grantType)
}

const offlineAccess = "offline_access"

// findResource fetches the server's protected resource metadata. It returns nil if there is none, as for a server of revision 2025-03-26.
func (f *flow) findResource(ctx context.Context, ch challenge) (*resourceMetadata, error) {
	server := f.owner.opts.Server
	candidates := []string{ch.metadataURL, origin(server) + bearer.WellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), origin(server) + bearer.WellKnown}
	for _, candidate := range union(candidates) {
		var metadata resourceMetadata
		found, err := f.getJSON(ctx, candidate, &metadata)
		switch {
		case err != nil:
			return nil, err
		case !found || len(metadata.AuthorizationServers) == 0:
		case f.Settings.Resource != "" || string(metadata.Resource.Compact()) == "[]" || metadata.resourceFor(server) != "":
			return &metadata, nil
		case isOtherLoopbackName(cmp.Or(metadata.resources()...), server):
			return nil, fault.Auth.Errorf("%s calls itself %s; log in at that URL, and use it from then on", secret.URL(server), cmp.Or(metadata.resources()...))
		default:
			return nil, fault.Auth.Errorf(f.names.In("the metadata of %s is about another resource, %q; if that is right, pass it as {Resource}"),
				secret.URL(server), cmp.Or(metadata.resources()...))
		}
	}
	return nil, nil
}

func (m *resourceMetadata) resources() []string {
	return append(m.Resource.Strings(), m.Resource.Text())
}

// resourceFor returns the metadata's resource identifier that matches the server, or "".
func (m *resourceMetadata) resourceFor(server *url.URL) string {
	return cmp.Or(slices.DeleteFunc(m.resources(), func(resource string) bool { return !describes(resource, server) })...)
}

// describes reports whether a resource identifier is the server's URL, or a parent of it.
func describes(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && weburl.SameOrigin(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

func isOtherLoopbackName(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && u.Host != server.Host && weburl.SameListener(u, server)
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

func (f *flow) findProvider(ctx context.Context, metadata *resourceMetadata) error {
	base := origin(f.owner.opts.Server)
	advertised := base
	if metadata != nil {
		advertised = metadata.AuthorizationServers[0]
	}
	f.isUnadvertised = metadata == nil || f.Settings.Issuer != ""
	found, err := f.lookUpProvider(ctx, union([]string{f.Settings.Issuer, advertised})...)
	expected := cmp.Or(f.Settings.Issuer, advertised)
	switch {
	case err != nil:
		return err
	case found == nil && metadata == nil && f.Settings.Issuer == "":
		// The defaults of 2025-03-26.
		found = &provider{Issuer: base, AuthorizationEndpoint: base + "/authorize", TokenEndpoint: base + "/token", RegistrationEndpoint: base + "/register"}
	case found == nil:
		return fault.Auth.Errorf(f.names.In("found no OAuth metadata for %s; name the provider with {Issuer}"), expected)
	case !sameIssuer(found.Issuer, expected) && (metadata != nil || f.Settings.Issuer != "" || !strings.HasPrefix(found.Issuer, base+"/")):
		return issuerMismatch(expected, found.Issuer, f.names.In("{Issuer}"))
	case f.Settings.Issuer != "" && !found.speaksFor(f.Settings.Issuer):
		return fault.Auth.Errorf("%s publishes no OAuth metadata, and the metadata that the server names would send the login to another host", expected)
	}
	f.Provider = *f.preferTenant(ctx, found, advertised)
	return nil
}

// preferTenant chooses between the issuer's metadata and that of the advertised tenant. Some providers
// publish a fuller document for each tenant, which still names the bare host as its issuer. The tenant's
// document is used only if all its endpoints are at the origin of the issuer that the user named.
func (f *flow) preferTenant(ctx context.Context, named *provider, advertised string) *provider {
	if f.Settings.Issuer == "" || sameIssuer(advertised, named.Issuer) || !sameOrigin(advertised, named.Issuer) {
		return named
	}
	tenant, err := f.lookUpProvider(ctx, advertised)
	if err != nil || tenant == nil || tenant.Issuer != named.Issuer || !tenant.staysAt(named.Issuer) { // The issuer's own document will do.
		return named
	}
	return tenant
}

// speaksFor reports whether the metadata came from the issuer's origin, or has all its endpoints there. This
// stops a server from publishing its own endpoints under the name of the issuer that the user configured.
func (p *provider) speaksFor(issuer string) bool {
	return sameOrigin(p.source, issuer) || p.staysAt(issuer)
}

func (p *provider) staysAt(issuer string) bool {
	isThere := func(address string) bool { return address == "" || sameOrigin(address, issuer) }
	return isThere(p.TokenEndpoint) && isThere(p.AuthorizationEndpoint) &&
		isThere(p.DeviceEndpoint) && isThere(p.RevocationEndpoint) && isThere(p.RegistrationEndpoint)
}

func sameOrigin(a, b string) bool {
	first, firstErr := url.Parse(a)
	second, secondErr := url.Parse(b)
	return firstErr == nil && secondErr == nil && weburl.SameOrigin(first, second)
}

func issuerMismatch(expected, found, flag string) error {
	return fault.Auth.Errorf("expected the issuer %q, but its metadata says %q; if you trust that one, pass it as %s", expected, found, flag)
}

// sameIssuer compares two issuers exactly, except for a trailing slash after a bare host, which URL libraries add on their own.
func sameIssuer(a, b string) bool {
	return a == b || strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") && strings.Count(strings.TrimSuffix(a, "/"), "/") == 2
}

// lookUpProvider tries every well-known form for each issuer. It returns nil if none answers.
func (f *fetcher) lookUpProvider(ctx context.Context, issuers ...string) (*provider, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	for _, issuer := range issuers {
		u, err := f.check(ctx, issuer)
		if err != nil {
			return nil, err
		}
		base, path := origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
		for _, candidate := range union([]string{base + oauth + path, base + openID + path, base + path + openID}) {
			p := provider{source: candidate}
			if found, err := f.getJSON(ctx, candidate, &p); err != nil || found && p.Issuer != "" {
				return &p, err
			}
		}
	}
	return nil, nil
}
