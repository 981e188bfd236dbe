package auth

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// The ways in which a client proves who it is.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A client is mcpq's identity at a provider. Secret and Method come from dynamic registration; credentials that the user supplied are in Settings.
type client struct {
	ID     string `json:"id,omitzero"`
	Secret string `json:"secret,omitzero"`
	Method string `json:"method,omitzero"`
}

// A registration is a client that mcpq created through dynamic client registration.
type registration struct {
	Client      client    `json:"client"`
	RedirectURI string    `json:"redirectUri"`
	Grants      []string  `json:"grants"`
	Expiry      time.Time `json:"expiry,omitzero"`
	// Scopes is nil if the provider refused to register scopes, or if the registered scopes are unknown.
	Scopes []string `json:"scopes,omitzero"`
	// Endpoint tells apart the tenants that share an issuer.
	Endpoint string `json:"endpoint,omitzero"`
}

// covers reports whether the registration can be used for these scopes. Some providers grant a client only the scopes that it registered.
func (r *registration) covers(scopes []string) bool {
	return r.Scopes == nil || len(union(r.Scopes, scopes)) == len(r.Scopes)
}

// knownClient returns the client that needs no registering, if there is one.
func (f *flow) knownClient() (client, bool) {
	s := f.Settings
	switch {
	case s.ClientID != "":
		return client{ID: s.ClientID}, true
	case s.ClientMetadataURL == "" || s.Registration == RegisterDCR:
		return client{}, false
	default:
		return client{ID: s.ClientMetadataURL}, s.Registration == RegisterCIMD || f.Provider.AcceptsMetadataURL
	}
}

// earlierRegistration returns the stored registration for this issuer, or nil if there is none that can be reused.
func (f *flow) earlierRegistration(grantType string) *registration {
	if _, known := f.knownClient(); known {
		return nil
	}
	r := f.owner.store.loadRegistration(f.Provider.Issuer)
	if r == nil || !slices.Contains(r.Grants, grantType) || !r.Expiry.IsZero() && time.Now().After(r.Expiry) ||
		r.Endpoint != "" && f.Provider.RegistrationEndpoint != "" && r.Endpoint != f.Provider.RegistrationEndpoint {
		return nil
	}
	return r
}

// chooseClient picks the client in the specification's order: a configured client id, a client metadata document, then dynamic registration.
func (f *flow) chooseClient(ctx context.Context, grantType, redirectURI string) error {
	var known bool
	if f.Client, known = f.knownClient(); known {
		return nil
	}
	earlier, scopes := f.earlierRegistration(grantType), f.asked()
	if earlier != nil {
		scopes = union(earlier.Scopes, scopes) // Other servers with the same provider may share the registration.
	}
	f.reusedClient = earlier != nil && earlier.covers(scopes) && (grantType != grantTypeCode || earlier.RedirectURI == redirectURI)
	if f.reusedClient {
		f.Client = earlier.Client
		return nil
	}
	if f.Provider.RegistrationEndpoint == "" {
		return fault.Auth.Errorf(f.names.In("%s does not register clients; create one there, and pass it with {ClientID}"), f.Provider.Issuer)
	}
	isUnlisted := func(grantType string) bool { return !f.Provider.offers(grantType) }
	r := &registration{
		RedirectURI: redirectURI, Grants: union(slices.DeleteFunc([]string{grantTypeCode, grantTypeRefresh}, isUnlisted), []string{grantType}),
		Scopes: append([]string{}, scopes...), Endpoint: f.Provider.RegistrationEndpoint,
	}
	if err := f.registerWithLess(ctx, r); err != nil {
		return f.adviseOnRegistration(err)
	}
	f.Client = r.Client
	return f.owner.store.saveRegistration(f.Provider.Issuer, r, f.Settings.Store)
}

func (f *flow) adviseOnRegistration(err error) error {
	if !isRejection(err) {
		return err
	}
	advice := "; if the server uses OAuth, create one there and pass it with {ClientID}"
	if isAboutRedirect(err) {
		advice = "; use {RedirectURI} to set a redirect that the provider accepts, or create a client there and pass it with {ClientID}"
	}
	if f.Provider.source == "" {
		advice += "\nit has no OAuth metadata, so it may want a token instead: pass that with {Header}"
	}
	return fault.Auth.Errorf(f.names.In("cannot register a client: %w"+advice), err)
}

// register sends a dynamic registration request, and fills in r.Client. It omits the scope if r has
// none, because any value would replace the provider's defaults.
func (f *flow) register(ctx context.Context, r *registration) error {
	method := preferred(f.Provider.AuthMethods, authNone, authBasic, authPost)
	metadata := rawjson.Of(struct {
		Name            string   `json:"client_name"`
		ApplicationType string   `json:"application_type"`
		RedirectURIs    []string `json:"redirect_uris"`
		Grants          []string `json:"grant_types"`
		ResponseTypes   []string `json:"response_types"`
		Method          string   `json:"token_endpoint_auth_method"`
		Scope           string   `json:"scope,omitzero"`
	}{"mcpq", "native", []string{r.RedirectURI}, r.Grants, []string{"code"}, method, strings.Join(r.Scopes, " ")})
	for name, value := range f.Settings.ClientMetadata.Members() {
		metadata = metadata.With(name.Text(), value)
	}
	request, err := f.newRequest(ctx, http.MethodPost, f.Provider.RegistrationEndpoint)
	if err != nil {
		return err
	}
	setBody(request, "application/json", string(metadata))
	doc, err := f.do(request)
	if err = cmp.Or(err, doc.failure(request.URL)); err != nil {
		return err
	}
	return f.readRegistration(doc.fields(), r)
}

func (f *flow) readRegistration(answer rawjson.Value, r *registration) error {
	r.Client = client{answer.Get("client_id").Text(), answer.Get("client_secret").Text(), answer.Get("token_endpoint_auth_method").Text()}
	f.owner.opts.Secrets.Add(r.Client.Secret)
	if seconds := answer.Get("client_secret_expires_at").Float(); seconds > 0 {
		r.Expiry = time.Unix(int64(min(seconds, maxUnixTime)), 0).UTC()
	}
	if r.Client.ID == "" {
		return &rejection{from: f.Provider.Issuer, code: "the answer has no client_id"}
	}
	return nil
}

// maxUnixTime caps a timestamp so that its year has four digits.
const maxUnixTime = 1e11

// preferred returns the first of choices that is in supported. If none is, it returns the first choice.
func preferred(supported []string, choices ...string) string {
	return choices[max(0, slices.IndexFunc(choices, func(choice string) bool { return slices.Contains(supported, choice) }))]
}
