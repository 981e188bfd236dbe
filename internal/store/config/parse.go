package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// This file turns a config file of any format into JSON.

func parse(path string) (rawjson.Value, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseText(path, text)
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

func parseText(path string, text []byte) (rawjson.Value, error) {
	if isTOML(path) {
		return parseTOML(path, text)
	}
	return parseJSON(path, text)
}

func parseJSON(path string, text []byte) (rawjson.Value, error) {
	document, err := textfile.JSON(text)
	if err != nil && textfile.IsBlank(text) {
		return rawjson.NewObject(), nil
	}
	if err == nil && document.Kind() != rawjson.Object {
		err = fmt.Errorf("line 1: expected an object, not %s", document.Kind())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return document, nil
}

func parseTOML(path string, text []byte) (rawjson.Value, error) {
	if textfile.Nesting(text) > rawjson.MaxDepth/10 {
		return nil, fmt.Errorf("%s: nested too deeply", path)
	}
	if err := textfile.CheckValues(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var document struct {
		Servers      any `toml:"mcp_servers" json:"mcp_servers"`
		CallbackPort any `toml:"mcp_oauth_callback_port" json:"mcp_oauth_callback_port"`
		CallbackURL  any `toml:"mcp_oauth_callback_url" json:"mcp_oauth_callback_url"`
	}
	err := toml.Unmarshal(text, &document)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		err = fmt.Errorf("line %d, column %d: %w", line, column, err)
	}
	var converted rawjson.Value
	if err == nil {
		converted, err = rawjson.Encode(document)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return converted, nil
}
