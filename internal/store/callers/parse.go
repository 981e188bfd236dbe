package callers

import (
	"errors"
	"fmt"
	"strings"

	"mcpq/internal/policy"
	"mcpq/internal/system/home"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

const maxCallers = 10000

// Parse returns the entries of a callers file in the order written. A blank file has no callers.
func Parse(path string, text []byte) ([]Entry, error) {
	if textfile.IsBlank(text) {
		return nil, nil
	}
	root, err := textfile.JSON(text)
	if err == nil {
		err = home.CheckVersion("it", root)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	entries, err := entriesOf(root)
	if err != nil {
		return nil, textfile.Locate(path, text, root, err)
	}
	return entries, nil
}

func entriesOf(root rawjson.Value) (entries []Entry, err error) {
	var file struct {
		Schema  rawjson.Value `json:"$schema"`
		Version rawjson.Value `json:"version"`
		Callers rawjson.Value `json:"callers"`
	}
	if err := decode(root, &file); err != nil {
		return nil, err
	}
	all := root.Get("callers") // Unlike file.Callers, this keeps its position in the text for errors.
	if all != nil && all.Kind() != rawjson.Object {
		return nil, textfile.At(all, errors.New(`"callers" must be an object, keyed by name`))
	}
	names, tokens := map[string]bool{}, map[string]string{}
	for key, value := range all.Members() {
		e, err := parseEntry(key.Text(), value)
		switch {
		case err != nil:
		case len(entries) == maxCallers:
			err = fmt.Errorf("a file may have up to %d callers", maxCallers)
		case names[e.Name]:
			err = errors.New("is defined twice")
		case !e.IsForJWTs() && tokens[e.TokenSHA256] != "":
			err = textfile.At(value.Get("tokenSha256"), fmt.Errorf("has the same token as %q", tokens[e.TokenSHA256]))
		}
		if err != nil {
			return nil, fmt.Errorf("caller %s: %w", key, textfile.At(key, err))
		}
		entries, names[e.Name], tokens[e.TokenSHA256] = append(entries, e), true, e.Name
	}
	return entries, nil
}

func parseEntry(name string, value rawjson.Value) (e Entry, err error) {
	rule, err := policy.Parse(value)
	if mistake, ok := errors.AsType[policy.KeyError](err); ok {
		return e, textfile.At(mistake.Key, err)
	}
	if err := decode(value, &e, policy.Keys()...); err != nil {
		return e, err
	}
	e.Rule = *rule
	e.Name, e.TokenSHA256 = name, strings.ToLower(e.TokenSHA256)
	key, err := e.check()
	if key != "" {
		err = textfile.At(value.Get(key), err)
	}
	return e, err
}

// decode is textfile.DecodeFields that also rejects null values and duplicate keys, either of which could silently remove a limit.
func decode(object rawjson.Value, spec any, read ...string) error {
	if err := textfile.DecodeFields(object, spec, read...); err != nil {
		return err
	}
	seen := map[string]bool{}
	for key, value := range object.Members() {
		switch {
		case seen[key.Text()]:
			return textfile.At(key, fmt.Errorf("%s is there twice", key))
		case !value.Present():
			return textfile.At(key, fmt.Errorf("%s is null; give it a value, or leave it out", key))
		}
		seen[key.Text()] = true
	}
	return nil
}
