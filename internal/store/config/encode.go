package config

import (
	"strings"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// This file writes a server as an entry.

// Encode returns the server as an entry of mcpq's own file.
func (s Settings) Encode() rawjson.Value {
	entry := rawjson.NewObject()
	text := func(key, value string) {
		if value != "" {
			entry = entry.WithText(key, value)
		}
	}
	pairs := func(key, separator string, list []string) {
		for _, pair := range list {
			name, value, _ := strings.Cut(pair, separator)
			entry = entry.WithPath(rawjson.Quote(value), key, name)
		}
	}
	if s.Command != nil {
		entry = entry.WithText("command", s.Command[0]).With("args", rawjson.Of(s.Command[1:]))
	}
	text("url", s.URL)
	if s.Command != nil && s.URL != "" {
		entry = entry.With("start", rawjson.Bool(true))
	}
	text("server", s.Alias)
	text("cwd", s.Dir)
	for _, name := range s.Unset {
		entry = entry.WithPath(rawjson.Value("null"), "env", name)
	}
	pairs("env", "=", s.Env)
	if len(s.EnvFiles) == 1 {
		text("envFile", s.EnvFiles[0])
	} else if s.EnvFiles != nil {
		entry = entry.With("envFile", rawjson.Of(s.EnvFiles))
	}
	if s.CleanEnv {
		entry = entry.With("cleanEnv", rawjson.Bool(true))
	}
	if s.Sandbox != nil {
		entry = entry.With("sandbox", rawjson.Of(s.Sandbox))
	}
	pairs("headers", ": ", s.Headers)
	text("headerCommand", s.HeaderCommand.Line)
	text("transport", s.Transport)
	text("protocol", s.Protocol)
	text("cacert", s.CACert)
	text("cert", s.Cert)
	text("key", s.CertKey)
	if entry = s.encodeOwnKeys(s.encodeLimits(entry)); s.OAuth.Names() != nil {
		entry = entry.With("oauth", s.OAuth)
	}
	return entry
}

func (s Settings) encodeLimits(entry rawjson.Value) rawjson.Value {
	if s.AllowHTTP {
		entry = entry.With("allowHttp", rawjson.Bool(true))
	}
	if s.ConnectTimeout > 0 {
		entry = entry.WithText("connectTimeout", units.FormatDuration(s.ConnectTimeout))
	}
	if s.Timeout > 0 {
		entry = entry.WithText("timeout", units.FormatDuration(s.Timeout))
	}
	if s.MaxMessage > 0 {
		entry = entry.With("maxMessage", rawjson.Int(int64(s.MaxMessage)))
	}
	return entry
}
