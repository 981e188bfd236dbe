package target

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/store/vault"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/internal/wire/weburl"
	"mcpq/mcpconn"
)

// This file fills in secrets, and the headers that a header command prints, at the moment when a server needs them.

func (l *Leaf) hasSecret(text string) bool {
	return slices.ContainsFunc(l.Secrets, func(placeholder string) bool { return strings.Contains(text, placeholder) })
}

// keys reads one leaf's credentials from the vault.
type keys struct {
	leaf  *Leaf
	vault *vault.Vault
}

func (o *Opener) keysOf(l *Leaf) keys { return keys{l, o.Vault} }

// fill replaces the leaf's secret placeholders in text with their values, and appends each reading from the vault to used.
func (k keys) fill(ctx context.Context, text string, used *[]vault.Reading) (string, error) {
	var pairs []string
	for _, placeholder := range k.leaf.Secrets {
		if strings.Contains(text, placeholder) {
			reading, err := k.vault.Secret(placeholder).Read(ctx)
			if err != nil {
				return "", err
			}
			pairs, *used = append(pairs, placeholder, reading.Value), append(*used, reading)
		}
	}
	if pairs == nil {
		return text, nil
	}
	return strings.NewReplacer(pairs...).Replace(text), nil
}

// Reveal implements auth.Keys.
func (k keys) Reveal(ctx context.Context, text string) (string, error) {
	return k.fill(ctx, text, new([]vault.Reading))
}

func (k keys) fillAll(ctx context.Context, texts []string) (filled []string, err error) {
	filled = slices.Clone(texts)
	for i := 0; i < len(texts) && err == nil; i++ {
		filled[i], err = k.Reveal(ctx, texts[i])
	}
	return filled, err
}

func (k keys) fillCommand(ctx context.Context, c mcpconn.Command) (_ mcpconn.Command, err error) {
	if c.Argv, err = k.fillAll(ctx, c.Argv); err == nil {
		c.Env, err = k.fillAll(ctx, c.Env)
	}
	return c, err
}

// printedHeaders returns the headers that the header command prints. It runs the command only if the vault has not cached its output.
func (k keys) printedHeaders(ctx context.Context, used *[]vault.Reading) (headers []string, err error) {
	c := k.leaf.HeaderCommand
	if c.Line == "" {
		return nil, nil
	}
	address, err := k.fill(ctx, k.leaf.URL, used)
	if err != nil {
		return nil, err
	}
	reading, err := k.vault.Output(vault.Command{
		Line: c.Line, Dir: c.Dir, Timeout: c.Timeout, Label: "the header command of " + k.leaf.String(),
		Env: append(slices.Clip(c.Env), "CLAUDE_CODE_MCP_SERVER_URL="+address, "MCP_REMOTE_SERVER_URL="+address),
	}).Read(ctx)
	if err != nil {
		return nil, err
	}
	if headers, err = parsePrintedHeaders(reading.Value); err != nil {
		reading.Discard()
		return nil, fault.Auth.Errorf("the header command of %s must print 'Name: value' lines or a JSON object of strings: %w", k.leaf, err)
	}
	const shortest = 8 // Values are treated as credentials, but a shorter one is probably just a setting.
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if k.vault.Known.AddTokens(secret.InSetting(name, value)...); len(value) >= shortest {
			k.vault.Known.AddTokens(value)
		}
	}
	*used = append(*used, reading)
	return headers, nil
}

func parsePrintedHeaders(text string) ([]string, error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return parseHeaders(textfile.Lines([]byte(text)))
	}
	object, err := rawjson.Parse([]byte(text))
	if err != nil {
		return nil, errors.New("its JSON is not valid") // The parser's message could quote a secret.
	}
	var lines []string
	for name, value := range object.Members() {
		if value.Kind() != rawjson.String || !mcp.IsToken(name.Text()) || !isHeaderValue(strings.TrimSpace(value.Text())) {
			return nil, errors.New("each JSON member must have a header name as its key and a one-line string as its value")
		}
		lines = append(lines, name.Text()+":"+value.Text())
	}
	return parseHeaders(lines)
}

// ReadSecrets reads the secrets that a server needs in order to start. They are read in advance for a background session,
// which has no terminal at which to prompt.
func (o *Opener) ReadSecrets(ctx context.Context, l Leaf) (byID map[string]string, err error) {
	k := o.keysOf(&l)
	var used []vault.Reading
	if _, err = k.fill(ctx, strings.Join(slices.Concat(l.Command, l.Env, l.Headers, []string{l.URL}), " "), &used); err == nil && l.Kind == KindURL {
		_, err = k.printedHeaders(ctx, &used)
	}
	byID = map[string]string{}
	for _, reading := range used {
		byID[reading.ID] = reading.Value
	}
	return byID, err
}

// webKeys adds an HTTP server's secrets to its requests.
type webKeys struct {
	keys
	// address is the server's URL with the first values of its secrets filled in.
	address *url.URL
	// usesOAuth is set if a request's Authorization header comes from an OAuth login. The header command then does not override it.
	usesOAuth bool
}

// Add implements auth.Keys.
func (k webKeys) Add(original *http.Request) (*http.Request, func() (bool, error), error) {
	ctx := original.Context()
	request := original.Clone(ctx)
	var used []vault.Reading
	printed, err := k.printedHeaders(ctx, &used)
	for _, header := range printed {
		if name, value, _ := strings.Cut(header, ": "); !k.usesOAuth || !strings.EqualFold(name, "Authorization") || original.Header.Get(name) == "" {
			request.Header.Set(name, value)
		}
	}
	if err == nil {
		err = k.fillHeaders(request, &used)
	}
	if err == nil {
		err = k.followURL(request, &used)
	}
	if err != nil {
		return nil, nil, err
	}
	return request, func() (hasChanged bool, _ error) {
		for _, reading := range used {
			changed, err := reading.Renew(ctx)
			if hasChanged = hasChanged || changed; err != nil {
				return false, err
			}
		}
		return hasChanged, nil
	}, nil
}

// fillHeaders fills in secrets only in the leaf's configured headers. Other headers, such as Mcp-Name, contain text from
// callers and must not be expanded.
func (k webKeys) fillHeaders(request *http.Request, used *[]vault.Reading) error {
	for _, header := range k.leaf.Headers {
		name, template, _ := strings.Cut(header, ": ")
		values := request.Header.Values(name)
		i := slices.Index(values, template)
		if i < 0 {
			continue
		}
		value, err := k.fill(request.Context(), template, used)
		if values[i] = strings.TrimSpace(value); err != nil {
			return err
		}
		if !isHeaderValue(values[i]) {
			return fault.Auth.Errorf(`the secret in the header %s has several lines; if it comes from a command, add "| head -n 1" to that`, name)
		}
	}
	return nil
}

// followURL updates the URL of a request if the server's URL contains a secret that has since been renewed. The new URL
// must have the same origin.
func (k webKeys) followURL(request *http.Request, used *[]vault.Reading) error {
	if !k.leaf.hasSecret(k.leaf.URL) || request.URL.String() != k.address.String() {
		return nil
	}
	text, err := k.fill(request.Context(), k.leaf.URL, used)
	if now, invalid := url.Parse(text); err == nil && invalid == nil && weburl.SameOrigin(now, k.address) {
		if request.URL = now; now.User.String() != k.address.User.String() {
			password, _ := now.User.Password()
			request.SetBasicAuth(now.User.Username(), password)
		}
	}
	return err
}
