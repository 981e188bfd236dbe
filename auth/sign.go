package auth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/system/textfile"
)

// clientAssertion returns a signed JWT that authenticates the client with the private_key_jwt method.
func clientAssertion(s Settings, clientID, audience string, names setting.Namer) (string, error) {
	key, err := readKey(s.ClientKeyFile)
	if err != nil {
		return "", fault.Usage.Errorf(names.In("{ClientKeyFile}: %w"), err)
	}
	key.KeyID = cmp.Or(s.ClientKeyID, key.KeyID)
	now := time.Now()
	return sign(key, new(jose.SignerOptions).WithType("JWT"), jwt.Claims{
		Issuer: clientID, Subject: clientID, Audience: jwt.Audience{audience}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	})
}

func readKey(path string) (key jose.JSONWebKey, err error) {
	text, err := textfile.Read(path)
	if err != nil || key.UnmarshalJSON(text) == nil {
		return key, err
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY":
			key.Key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			key.Key, err = x509.ParseECPrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			key.Key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
		default:
			continue
		}
		return key, err
	}
	return key, errors.New(path + " holds no unencrypted private key, in PEM or as a JWK")
}

func sign(key jose.JSONWebKey, options *jose.SignerOptions, claims any) (string, error) {
	algorithm := jose.SignatureAlgorithm(cmp.Or(key.Algorithm, string(algorithmFor(key.Key))))
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, options)
	if err != nil {
		return "", fault.Usage.Errorf("cannot sign with this key: %w", err)
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

func algorithmFor(key any) jose.SignatureAlgorithm {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return jose.RS256
	case ed25519.PrivateKey:
		return jose.EdDSA
	case *ecdsa.PrivateKey:
		return map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[key.Params().BitSize]
	default:
		return ""
	}
}

// newProofKey returns a key to which DPoP binds a login's tokens.
func newProofKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

func (l *login) boundToKey() bool { return l.DPoPKey != nil && strings.EqualFold(l.TokenType, "DPoP") }

// nonces holds the latest DPoP nonce of each endpoint.
type nonces struct{ byEndpoint sync.Map }

func endpointOf(u *url.URL) string { return origin(u) + cmp.Or(u.EscapedPath(), "/") }

func (n *nonces) note(from *url.URL, header http.Header) {
	if nonce := header.Get("Dpop-Nonce"); nonce != "" {
		n.byEndpoint.Store(endpointOf(from), nonce)
	}
}

// prove adds an RFC 9449 proof to a request, which may carry an access token.
func (n *nonces) prove(request *http.Request, keyBytes []byte, accessToken string) error {
	key, err := x509.ParsePKCS8PrivateKey(keyBytes)
	if err != nil {
		return err
	}
	claims := struct {
		ID        string `json:"jti"`
		Method    string `json:"htm"`
		URL       string `json:"htu"`
		IssuedAt  int64  `json:"iat"`
		Nonce     any    `json:"nonce,omitempty"`
		TokenHash string `json:"ath,omitempty"`
	}{ID: rand.Text(), Method: request.Method, URL: endpointOf(request.URL), IssuedAt: time.Now().Unix()}
	claims.Nonce, _ = n.byEndpoint.Load(claims.URL)
	if accessToken != "" {
		sum := sha256.Sum256([]byte(accessToken))
		claims.TokenHash = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	proof, err := sign(jose.JSONWebKey{Key: key}, (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"), claims)
	request.Header.Set("DPoP", proof)
	return err
}
