package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// This file reads the variables that an entry gives to its server.

// environment returns the variables that the entry sets, each as K=V, and the names of those that it removes with a null value.
func (e Entry) environment(x *expander) (env, unset []string) {
	for _, path := range e.envFiles(x) {
		if !x.isDry && x.translation == nil {
			more, err := ReadEnvFile(path)
			x.fail(err)
			env = append(env, more...)
		}
	}
	for name, value := range x.pairs("env", "=", e.raw.Get("env").Or(e.raw.Get("environment")).Or(e.raw.Get("command", "env"))).Members() {
		if value.Present() {
			env = append(env, name.Text()+"="+withDeferredSecrets(x, func() string { return x.setting(value) }))
		} else {
			unset = append(unset, name.Text())
		}
	}
	return Without(env, unset), unset
}

func (e Entry) envFiles(x *expander) (paths []string) {
	files := e.raw.Get("envFile")
	if files.Kind() != rawjson.Array {
		files = rawjson.ArrayOf(files.Or(rawjson.Quote("")))
	}
	for file := range files.Elements() {
		if path := x.path(file); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// pairs returns an entry's variables or headers as an object. Some programs write them as a list.
func (x *expander) pairs(key, separator string, given rawjson.Value) rawjson.Value {
	if !given.Present() || given.Kind() == rawjson.Object {
		return given
	}
	object, isList := rawjson.NewObject(), given.Kind() == rawjson.Array
	for element := range given.Elements() {
		name, value, isPair := strings.Cut(element.Text(), separator)
		if element.Get("name").Kind() == rawjson.String {
			name, value, isPair = element.Get("name").Text(), element.Get("value").Display(), element.Get("value").Present()
		} else if separator == ":" {
			value = strings.TrimSpace(value)
		}
		object, isList = object.WithText(name, value), isList && isPair
	}
	if !isList {
		x.fail(fmt.Errorf(`%q must be an object, as in {"NAME": "value"}`, key))
	}
	return object
}

// cleansEnvironment returns the entry's "cleanEnv". A value of the wrong type is an error, since ignoring it would give the
// server every variable.
func (e Entry) cleansEnvironment(x *expander) bool {
	value := e.raw.Get("cleanEnv")
	if value.Present() && !value.True() && string(value) != "false" {
		x.fail(fmt.Errorf(`"cleanEnv" must be true or false, not %s`, value.Kind()))
	}
	return value.True()
}

// Without returns env, a list of K=V, without the variables listed in names.
func Without(env, names []string) []string {
	if names == nil {
		return env
	}
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return slices.Contains(names, pair[:strings.Index(pair, "=")]) })
}

// ReadEnvFile returns the variables of a .env file, each as K=V.
func ReadEnvFile(path string) ([]string, error) {
	text, err := textfile.Read(path)
	return parseEnvFile(string(text)), err
}

// parseEnvFile reads a .env file. A quoted value may have # in it, and may run over several lines.
func parseEnvFile(text string) (env []string) {
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(?:[ \t]*"((?:[^"\\]|\\.)*)"|[ \t]*'([^']*)'|(.*))`)
	comment := regexp.MustCompile(`[ \t]#.*`)
	for _, match := range assignment.FindAllStringSubmatch(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), -1) {
		doubleQuoted := strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(match[2])
		bare := comment.ReplaceAllString(match[4], "")
		env = append(env, match[1]+"="+cmp.Or(doubleQuoted, match[3], strings.TrimSpace(bare)))
	}
	return env
}
