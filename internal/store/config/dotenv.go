package config

// This file finds the .env file from which Gemini CLI takes variables.

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// dotEnvPlaces returns the possible locations of the .env file, in search order.
func dotEnvPlaces(projects []string) (all []place) {
	userHome := findFolders().geminiHome()
	for _, dir := range append(slices.DeleteFunc(slices.Clone(projects), func(dir string) bool { return dir == userHome }), userHome) {
		for _, name := range []string{".gemini/.env", ".env"} {
			if all = append(all, at(gemini, dir, name)); dir != userHome {
				all[len(all)-1].project = dir
			}
		}
	}
	return onlyAbsolute(all...)
}

// readDotEnvs returns the .env files in search order, up to and including the first trusted one. A project's .env file must be
// trusted separately, because a variable such as NODE_OPTIONS can run code in any server.
func readDotEnvs(projects []string) (files []*File, err error) {
	for _, p := range dotEnvPlaces(projects) {
		if !isFile(p.path) {
			continue
		}
		text, err := textfile.Read(p.path)
		if err != nil {
			return files, err
		}
		file := &File{Path: p.path, Host: p.host, project: p.project, variables: append([]string{}, parseEnvFile(string(text))...)}
		file.Untrusted = p.project != "" && !file.isTrusted()
		if files = append(files, file); !file.Untrusted {
			break
		}
	}
	return files, nil
}

// variableNames lists the file's variables without their values, since any value may be a credential.
func (f *File) variableNames() rawjson.Value {
	names := make([]string, len(f.variables))
	for i, pair := range f.variables {
		names[i] = pair[:strings.Index(pair, "=")] + "=..."
	}
	return rawjson.Of(names)
}

// loadDotEnv loads the variables of the trusted .env file that are not already set in the environment. It returns a warning for
// each untrusted file that it skips.
func (x *expander) loadDotEnv() (caveats []string) {
	files, err := x.file.dotEnvs()
	x.fail(err)
	for _, file := range files {
		if !file.Untrusted {
			x.dotEnv = slices.DeleteFunc(slices.Clone(file.variables), func(pair string) bool {
				_, isSet := os.LookupEnv(pair[:strings.Index(pair, "=")])
				return isSet
			})
		} else if len(file.variables) > 0 {
			caveats = append(caveats, fmt.Sprintf(`%s is not loaded, since it is new or has changed; review it with "mcpq config trust"`, file.Path))
		}
	}
	return caveats
}

func (x *expander) lookUpEnv(name string) (string, bool) {
	for _, pair := range slices.Backward(x.dotEnv) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value, true
		}
	}
	return os.LookupEnv(name)
}
