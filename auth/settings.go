package auth

import (
	"cmp"
	"errors"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/wire/rawjson"
)

// Grant is a way of getting a token.
type Grant string

// The grants. The first two need a person.
const (
	GrantCode              Grant = "code"
	GrantDevice            Grant = "device"
	GrantClientCredentials Grant = "client-credentials"
	GrantJWTBearer         Grant = "jwt-bearer"
	GrantTokenExchange     Grant = "token-exchange"
	GrantEnterprise        Grant = "enterprise"
)

// Grants returns the name of every grant.
func Grants() []string {
	return []string{"code", "device", "client-credentials", "jwt-bearer", "token-exchange", "enterprise"}
}

func (g Grant) needsPerson() bool { return g == "" || g == GrantCode || g == GrantDevice }

// The values of Settings.Registration, Settings.DPoP and Settings.Store.
const (
	Auto         = "auto"
	RegisterCIMD = "cimd"
	RegisterDCR  = "dcr"
	Always       = "always"
	Never        = "never"
	StoreFile    = "file"
	StoreKeyring = "keyring"
)

// Settings say how to log in. They are kept with a login, so that it can be
// renewed by a command that was not given them.
type Settings struct {
	Grant           Grant    `json:"grant,omitzero"`
	Scopes          []string `json:"scopes,omitzero"`
	Issuer          string   `json:"issuer,omitzero"`
	TokenEndpoint   string   `json:"tokenEndpoint,omitzero"`
	Resource        string   `json:"resource,omitzero"`
	NoResource      bool     `json:"noResource,omitzero"`
	RedirectURI     string   `json:"redirectUri,omitzero"`
	AuthorizeParams []string `json:"authorizeParams,omitzero"` // Each is k=v.
	DPoP            string   `json:"dpop,omitzero"`
	Profile         string   `json:"profile,omitzero"`
	Store           string   `json:"store,omitzero"`

	ClientID          string `json:"clientId,omitzero"`
	ClientSecret      string `json:"clientSecret,omitzero"`
	ClientSecretFile  string `json:"clientSecretFile,omitzero"`
	ClientKeyFile     string `json:"clientKey,omitzero"`
	ClientKeyID       string `json:"clientKeyId,omitzero"`
	ClientMetadataURL string `json:"clientMetadataUrl,omitzero"`
	Registration      string `json:"registration,omitzero"`
	// ClientAssertionAudience is the aud of the assertions that ClientKeyFile signs: a URL, or "endpoint" for where each is sent.
	ClientAssertionAudience string `json:"clientAssertionAudience,omitzero"`
	// ClientMetadata overrides members of a dynamic registration.
	ClientMetadata rawjson.Value `json:"clientMetadata,omitzero"`

	AssertionFile    string `json:"assertionFile,omitzero"`
	SubjectTokenFile string `json:"subjectTokenFile,omitzero"`
	SubjectTokenType string `json:"subjectTokenType,omitzero"`
	ActorTokenFile   string `json:"actorTokenFile,omitzero"`
	ActorTokenType   string `json:"actorTokenType,omitzero"`
	Audience         string `json:"audience,omitzero"`

	IDPIssuer           string `json:"idpIssuer,omitzero"`
	IDPTokenEndpoint    string `json:"idpTokenEndpoint,omitzero"`
	IDPClientID         string `json:"idpClientId,omitzero"`
	IDPClientSecretFile string `json:"idpClientSecretFile,omitzero"`
}

// Over returns a copy of s whose unset fields are filled in from base.
func (s Settings) Over(base Settings) Settings {
	mine, theirs := reflect.ValueOf(&s).Elem(), reflect.ValueOf(base)
	for i := range mine.NumField() {
		if mine.Field(i).IsZero() {
			mine.Field(i).Set(theirs.Field(i))
		}
	}
	return s
}

// check reports what is missing or contradictory.
func (s Settings) check(names setting.Namer) error {
	needs := func(grant Grant, value, needed string) error {
		if s.Grant == grant && value == "" {
			return fault.Usage.Errorf(names.In("{Grant} %s needs %s"), grant, names.In(needed))
		}
		return nil
	}
	return cmp.Or(
		oneOf("grant", string(s.Grant), Grants()...),
		oneOf("registration", s.Registration, Auto, RegisterCIMD, RegisterDCR),
		oneOf("dpop", s.DPoP, Auto, Always, Never),
		oneOf("store", s.Store, StoreFile, StoreKeyring),
		needs(GrantClientCredentials, cmp.Or(s.ClientID, s.ClientMetadataURL), "{ClientID}"),
		needs(GrantJWTBearer, s.AssertionFile, "{AssertionFile}"),
		needs(GrantTokenExchange, s.SubjectTokenFile, "{SubjectTokenFile}"),
		needs(GrantEnterprise, s.SubjectTokenFile, "{SubjectTokenFile}, with the ID token"),
		needs(GrantEnterprise, cmp.Or(s.IDPIssuer, s.IDPTokenEndpoint), "{IDPIssuer} or {IDPTokenEndpoint}"),
		s.checkCombinations(names),
	)
}

func oneOf(name, value string, choices ...string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fault.Usage.Errorf("%s must be one of %s, not %q", name, strings.Join(choices, ", "), value)
	}
	return nil
}

func (s Settings) checkCombinations(names setting.Namer) error {
	refuse := func(message string) error { return fault.Usage.Wrap(errors.New(names.In(message))) }
	document, err := url.Parse(s.ClientMetadataURL)
	switch {
	case s.Resource != "" && s.NoResource:
		return refuse("{Resource} and {NoResource} contradict each other")
	case s.Registration == RegisterCIMD && s.ClientMetadataURL == "":
		return refuse("{Registration} cimd needs {ClientMetadataURL}")
	case s.ClientMetadataURL != "" && (err != nil || document.Scheme != "https" || len(document.Path) < 2):
		return refuse("{ClientMetadataURL} must be an https URL with a path")
	case s.TokenEndpoint != "" && s.Grant.needsPerson():
		return refuse("{TokenEndpoint} needs a {Grant} without a browser, such as client-credentials")
	}
	_, err = s.extraParams(names)
	return err
}

func (s Settings) extraParams(names setting.Namer) (url.Values, error) {
	reserved := []string{"response_type", "client_id", "redirect_uri", "state", "code_challenge", "code_challenge_method", "grant_type"}
	params := url.Values{}
	for _, pair := range s.AuthorizeParams {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" || slices.Contains(reserved, key) {
			return nil, fault.Usage.Errorf(names.In("{AuthorizeParams} %q must be k=v, and not one that mcpq sets itself"), key)
		}
		params.Add(key, value)
	}
	return params, nil
}

// admits reports whether a stored login matches the client, resource, issuer and grant that s asks for.
func (s Settings) admits(l *login) bool {
	agrees := func(asked, stored string) bool { return asked == "" || asked == stored }
	return agrees(s.ClientID, l.Client.ID) && agrees(s.Resource, l.Resource) && (s.Issuer == "" || sameIssuer(s.Issuer, l.Provider.Issuer)) &&
		agrees(string(s.Grant), string(cmp.Or(l.Settings.Grant, GrantCode))) && (!s.NoResource || l.Resource == "")
}

// union merges lists of scopes in order, splitting them at spaces and removing duplicates.
func union(lists ...[]string) []string {
	var all []string
	for _, scope := range strings.Fields(strings.Join(slices.Concat(lists...), " ")) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
