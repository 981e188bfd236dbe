package published

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
)

// This file builds the command that runs a package listed in a server.json.

type serverPackage struct {
	// The oldest files have RegistryName and Name in place of RegistryType and Identifier.
	RegistryType, RegistryName, Identifier, Name             string
	RegistryBaseURL, Version, FileSHA256, RuntimeHint        string
	Transport                                                transport
	RuntimeArguments, PackageArguments, EnvironmentVariables []argument
}

func (p serverPackage) identifier() string { return cmp.Or(p.Identifier, p.Name) }

func (p serverPackage) kind() string {
	if p.RegistryName == "docker" {
		return "oci"
	}
	return cmp.Or(p.RegistryType, p.RegistryName)
}

func (p serverPackage) isSupported() bool {
	return slices.Contains([]string{"npm", "pypi", "oci", "nuget", "mcpb"}, p.kind())
}

// otherRegistry returns the package's registry URL, or nil if it is the default registry, whose host name contains maker (such as "npmjs").
// The default is left out of the command because the user may have configured a mirror for it.
func (p serverPackage) otherRegistry(maker string) *url.URL {
	u, err := url.Parse(p.RegistryBaseURL)
	if err != nil || u.Host == "" || slices.Contains(strings.Split(u.Hostname(), "."), maker) {
		return nil
	}
	return u
}

func (r *Reader) fromPackage(ctx context.Context, p serverPackage, serverVersion string) (s config.Settings, err error) {
	switch {
	case !p.isSupported():
		return s, fmt.Errorf("mcpq cannot run a package of the type %q", p.kind())
	case p.kind() == "mcpb":
		s, err = r.downloadBundle(ctx, p)
	case p.FileSHA256 != "":
		return s, fmt.Errorf("the package %s has a SHA-256, which mcpq cannot check since mcpq does not download the package itself", Visible(p.identifier()))
	default:
		s.Env = r.environment(p)
		err = r.setCommand(&s.Connection, p, cmp.Or(p.Version, serverVersion))
	}
	if err != nil {
		return s, err
	}
	s.Command, s.CleanEnv = append(s.Command, r.words(p.PackageArguments, false)...), true
	if p.Transport.URL != "" {
		web := r.connection(p.Transport, p.namedValues())
		s.URL, s.Headers = web.URL, web.Headers
	}
	return s, nil
}

// namedValues returns the arguments and variables that the package's transport URL can refer to, by name.
// Inputs caches their values, so the user is not asked again.
func (p serverPackage) namedValues() map[string]argument {
	named := map[string]argument{}
	for _, a := range slices.Concat(p.RuntimeArguments, p.PackageArguments, p.EnvironmentVariables) {
		maps.Copy(named, a.Variables)
		named[a.Name], named[a.label()], named[a.ValueHint] = a, a, a
	}
	return named
}

// label is the argument's name for --set.
func (a argument) label() string {
	return cmp.Or(strings.TrimLeft(a.Name, "-"), a.ValueHint, "argument")
}

func (r *Reader) environment(p serverPackage) (env []string) {
	for _, variable := range p.EnvironmentVariables {
		if !isVariableName(variable.Name) {
			r.Inputs.fail(fmt.Errorf("%q cannot be the name of a variable", variable.Name))
		}
		for _, value := range r.values(variable, variable.Name) {
			env = append(env, variable.Name+"="+value)
		}
	}
	return env
}

func isVariableName(name string) bool {
	return regexp.MustCompile(`^[A-Za-z_][\w.-]*$`).MatchString(name)
}

// words converts arguments to command-line words. areRuntimes is set for the arguments of the runtime, such as npx or docker.
// For those, a user's value may not begin with "-", because the runtime would read it as a flag.
func (r *Reader) words(arguments []argument, areRuntimes bool) (words []string) {
	for _, a := range arguments {
		flag := config.Literal(a.Name)
		if !strings.HasPrefix(flag, "-") {
			flag = "--" + flag
		}
		isFlag := a.Type == "named" || a.Type == "" && a.Name != ""
		if isFlag && areRuntimes && isSwitch(flag) {
			if a.Value.Display() != "false" {
				words = append(words, flag)
			}
			continue
		}
		for _, value := range r.values(a, a.label()) {
			if areRuntimes && strings.HasPrefix(value, "-") && (isFlag || value != a.Value.Text()) {
				r.Inputs.fail(fmt.Errorf(`the value of %s begins with "-", so the runtime would take it for a flag`, a.label()))
			}
			if isFlag {
				words = append(words, flag)
			}
			if value != "" {
				words = append(words, value)
			}
		}
	}
	return words
}

// isSwitch reports whether a runtime flag is known to take no value. The server.json format cannot express this.
func isSwitch(flag string) bool {
	return slices.Contains(strings.Fields("-y --yes -q --quiet -i --interactive --rm --init --read-only"), flag)
}

// setCommand sets the command that runs the package at an exact version.
// It refuses a name or a version that the runtime would read as a flag, a path or a version range.
func (r *Reader) setCommand(c *config.Connection, p serverPackage, version string) error {
	names := map[string]string{"npm": `(@\w[\w.-]*/)?\w[\w.-]*`, "pypi": `\w[\w.-]*(\[[\w,.-]+\])?`, "nuget": `\w[\w.-]*`, "oci": `\w[\w.:/@${}-]*`}
	if !regexp.MustCompile(`^(` + names[p.kind()] + `)$`).MatchString(p.identifier()) {
		return fmt.Errorf("%q cannot be the name of a package of the type %s", p.identifier(), p.kind())
	}
	isTagged := p.kind() == "oci" && strings.ContainsAny(path.Base(p.identifier()), ":@")
	isRange := p.kind() == "npm" && !regexp.MustCompile(`^v?\d+\.\d+\.\d|[${]`).MatchString(version) // npm also takes a tag, or 1 for 1.x.
	if !isTagged && (isRange || !regexp.MustCompile(`^[\w${][\w.+!${}-]*$`).MatchString(version) || version == "latest" || strings.HasSuffix(version, ".x")) {
		return fmt.Errorf("the package %s has the version %q, and mcpq needs an exact one", p.identifier(), version)
	}
	name, flags := p.identifier(), r.words(p.RuntimeArguments, true)
	switch p.kind() {
	case "npm":
		name += "@" + version
		c.Command = slices.Concat([]string{"npx", "-y"}, registryFlag("--registry", p.otherRegistry("npmjs")), without(flags, "-y", "--yes"))
	case "pypi":
		name += "==" + version
		c.Command = slices.Concat([]string{"uvx"}, registryFlag("--index-url", p.otherRegistry("pypi")), flags)
	case "nuget":
		name += "@" + version
		c.Command = slices.Concat([]string{"dnx", "--yes"}, registryFlag("--source", p.otherRegistry("nuget")), without(flags, "--yes"))
	default:
		if registry := p.otherRegistry("docker"); registry != nil && !strings.HasPrefix(name, registry.Host+"/") {
			name = registry.Host + "/" + name
		}
		if !isTagged {
			name += ":" + version
		}
		if flags = without(flags, "-i", "--rm"); len(flags) > 0 && flags[0] == "run" {
			flags = flags[1:]
		}
		c.Command, c.Env = containerCommand(flags, c.Env)
	}
	if strings.ContainsAny(name, "${") || strings.HasSuffix(name, ":latest") {
		r.notef("warning: %s does not name an exact version; the file may be a template that its release fills in", name)
	}
	if c.Command = append(c.Command, config.Literal(name)); p.kind() == "nuget" {
		c.Command = append(c.Command, "--")
	}
	return nil
}

func registryFlag(flag string, registry *url.URL) []string {
	if registry == nil {
		return nil
	}
	return []string{flag + "=" + config.Literal(registry.String())}
}

func without(words []string, unwanted ...string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return slices.Contains(unwanted, word) })
}

// containerCommand builds a "docker run" command and its environment. It passes variables as "-e NAME", so that no secret is
// on the command line. A variable that would affect docker itself, such as DOCKER_HOST, is passed as "-e NAME=VALUE" instead.
func containerCommand(flags, env []string) (argv, dockersEnv []string) {
	for i := 1; i < len(flags); i++ {
		if name, value, _ := strings.Cut(flags[i], "="); (flags[i-1] == "-e" || flags[i-1] == "--env") && strings.Contains(value, "${") && isVariableName(name) && !steersDocker(name) {
			flags[i], dockersEnv = name, append(dockersEnv, name+"="+value)
		}
	}
	argv = append([]string{"docker", "run", "-i", "--rm"}, flags...)
	for _, pair := range env {
		if name, _, _ := strings.Cut(pair, "="); steersDocker(name) {
			argv = append(argv, "-e", pair)
		} else {
			argv, dockersEnv = append(argv, "-e", name), append(dockersEnv, pair)
		}
	}
	return argv, dockersEnv
}

// PassToContainer adds "-e NAME" to a "docker run" command for each K=V in env that it does not pass on yet. Other commands are unchanged.
func PassToContainer(command, env []string) []string {
	if len(command) < 2 || command[0] != "docker" || command[1] != "run" {
		return command
	}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if !steersDocker(name) && !slices.ContainsFunc(command, func(word string) bool { return word == name || word == "--env="+name }) {
			command = slices.Insert(slices.Clone(command), 2, "-e", name)
		}
	}
	return command
}

func steersDocker(name string) bool {
	return regexp.MustCompile(`^(PATH|HOME|(DOCKER|LD|DYLD|XDG)_.*)$`).MatchString(name) && !secret.IsCredential(name)
}

func (r *Reader) downloadBundle(ctx context.Context, p serverPackage) (s config.Settings, err error) {
	r.notef("downloading %s", p.identifier())
	body, err := r.get(ctx, p.identifier())
	if err != nil {
		return s, fmt.Errorf("cannot download the bundle: %w", err)
	}
	defer body.Close()
	s, err = r.fromBundle("the bundle", body, p.FileSHA256)
	// Skip variables that the bundle also sets, unless --set names them.
	// The user has already been asked for those under the bundle's input names.
	p.EnvironmentVariables = slices.DeleteFunc(p.EnvironmentVariables, func(a argument) bool {
		return r.Inputs.given(a.Name) == nil && slices.ContainsFunc(s.Env, func(pair string) bool { return strings.HasPrefix(pair, a.Name+"=") })
	})
	s.Env = append(s.Env, r.environment(p)...)
	return s, err
}
