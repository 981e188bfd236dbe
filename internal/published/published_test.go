package published_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"mcpq/internal/base/fault"
	"mcpq/internal/published"
	"mcpq/internal/store/config"
	"mcpq/test/rig"
)

// newReader returns one that unpacks bundles in a folder of the test's, and the notes that it has given.
func newReader(t *testing.T, given ...string) (*published.Reader, *[]string) {
	folder, notes := filepath.Join(t.TempDir(), "bundles", "b"), new([]string)
	r := &published.Reader{
		Inputs:       &published.Inputs{Given: given, Store: func(label, _ string) string { return config.SecretReference(label) }},
		Transport:    func() (*http.Transport, error) { return &http.Transport{DisableKeepAlives: true}, nil },
		BundleFolder: func(string) (string, error) { return folder, nil },
		Note:         func(line string) { *notes = append(*notes, line) },
	}
	t.Cleanup(r.Close)
	return r, notes
}

func read(t *testing.T, r *published.Reader, source string) (config.Settings, error) {
	r.Stdin = strings.NewReader(source)
	return r.Read(t.Context(), "-")
}

const manifest = `{"manifest_version": "0.3", "server": {"type": "binary", "entry_point": "bin/run", "mcp_config": {"command": "bin/run",
	"args": ["--file", "${user_config.file}", "${user_config.dirs}", "${secret:x}"], "env": {"KEY": "${user_config.key}", "FILE": "${user_config.file}"}}},
	"user_config": {"file": {"type": "file"}, "dirs": {"type": "string", "multiple": true, "default": ["a", "b"]}, "key": {"sensitive": true, "required": true}}}`

// zipped returns a bundle with that manifest, a program, and an empty file for each header.
func zipped(t *testing.T, headers ...*zip.FileHeader) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	rig.Must(io.WriteString(rig.Must(w.Create("manifest.json"))(t), manifest))(t)
	rig.Must(w.Create("bin/run"))(t)
	for _, header := range headers {
		rig.Must(w.CreateRaw(header))(t)
	}
	rig.Must(0, w.Close())(t)
	return out.String()
}

func TestBundleIsUnpackedOnlyWhenAsked(t *testing.T) {
	r, _ := newReader(t, "key=k")
	s := rig.Must(read(t, r, zipped(t)))(t)
	program := filepath.Join(r.Bundle.Folder, "bin", "run")
	if want := []string{program, "a", "b", "$${secret:x}"}; !slices.Equal(s.Command, want) || !slices.Equal(s.Env, []string{"KEY=${secret:key}"}) || !s.CleanEnv {
		t.Errorf("the entry is %s", s.Encode())
	}
	if _, err := os.Stat(filepath.Dir(r.Bundle.Folder)); err == nil {
		t.Error("reading has made a folder")
	}
	rig.Must(r.Bundle.Unpack(t.Context()))(t)
	if mode := rig.Must(os.Stat(program))(t).Mode(); mode&0o100 == 0 && runtime.GOOS != "windows" {
		t.Errorf("the program has the mode %s", mode)
	}
}

func TestHarmfulBundlesLeaveNothing(t *testing.T) {
	link := &zip.FileHeader{Name: "link"}
	link.SetMode(fs.ModeSymlink)
	for want, header := range map[string]*zip.FileHeader{
		"would be outside": {Name: "a/../../x"}, "outside its folder": {Name: `..\x`}, `"/x" would be`: {Name: "/x"}, "a link": link,
		"larger than": {Name: "big", UncompressedSize64: math.MaxUint64}, "cannot unpack": {Name: "bin/run"},
	} {
		r, _ := newReader(t, "key=k")
		_, err := read(t, r, zipped(t, header))
		if err == nil {
			_, err = r.Bundle.Unpack(t.Context())
		}
		left, _ := filepath.Glob(filepath.Join(filepath.Dir(rig.Must(r.BundleFolder(""))(t)), "*")) // The pattern is valid.
		if err == nil || !strings.Contains(err.Error(), want) || left != nil {
			t.Errorf("%s: the error is %v, and %v is left", header.Name, err, left)
		}
	}
}

func TestNothingBecomesAFlagOfTheRuntime(t *testing.T) {
	for _, members := range []string{
		`"registryType": "npm", "identifier": "--call=id", "version": "1.0.0"`,
		`"registryType": "npm", "identifier": "a", "version": "file:../b"`,
		`"registryType": "npm", "identifier": "a", "version": "^1.0.0"`,
		`"registryType": "pypi", "identifier": "-a", "version": "1.0"`,
		`"registryType": "oci", "identifier": "--privileged", "version": "1"`,
		`"registryType": "oci", "identifier": "a:1", "environmentVariables": [{"name": "--privileged", "value": "1"}]`,
		`"registryType": "oci", "identifier": "a:1", "runtimeArguments": [{"type": "positional", "valueHint": "h", "default": "--privileged"}]`,
	} {
		r, _ := newReader(t)
		if s, err := read(t, r, `{"name": "a/b", "packages": [{`+members+`}]}`); fault.KindOf(err) != fault.Usage {
			t.Errorf("%s gives %q, %v", members, s.Command, err)
		}
	}
}

func TestNoWordOfASourceIsLost(t *testing.T) {
	server := func(kind, arguments string) string {
		return `{"name":"a/b","packages":[{"registryType":"` + kind + `","identifier":"p","version":"1.0.0","runtimeArguments":[` + arguments + `]}]}`
	}
	for source, want := range map[string]string{
		"codex mcp add s docker run -e T img --url u":                                    `"args":["run","-e","T","img","--url","u"]}`,
		`claude mcp add -t http s https://x.test --header "A: 1" "B: 2"`:                 `"headers":{"A":"1","B":"2"}`,
		"claude mcp add s -e DIR=~/notes -- srv":                                         `"DIR":"${userHome}/notes"`,
		"claude mcp add s -e K=<your key> -- srv":                                        "<placeholder> with a space",
		`claude mcp add s srv --header "A: 1"`:                                           "do not fit",
		"gemini mcp add -t http s https://x.test --exclude-tools rm":                     "do not fit",
		"command = 'srv'\n[env]\nK = '1'":                                                `"env":{"K":"1"}`,
		server("oci", `{"name":"-v","default":"/a:/a"},{"name":"-v","default":"/b:/b"}`): `"-v","/a:/a","-v","/b:/b"`,
		server("oci", `{"name":"--rm","value":"true"},{"name":"--name","value":"run"}`):  `"--rm","--name","run","p:1.0.0"`,
		server("npm", `{"name":"-y","value":"true"}`):                                    `["-y","p@1.0.0"]`,
		strings.Replace(server("npm", ""), "1.0.0", "next", 1):                           "needs an exact one",
		`{"name":"a/b","remotes":[{"url":"https://x.test","headers":[{"name":"K","value":"Bearer {key}","isSecret":true,"isRequired":true}]}]}`: "--set key=VALUE",
	} {
		r, _ := newReader(t)
		if s, err := read(t, r, source); !strings.Contains(fmt.Sprint(string(s.Encode()), err), want) {
			t.Errorf("%s gives %s and %v, without %s", source, s.Encode(), err, want)
		}
	}
}

func TestAServersOwnFilesAreToldFromTheBundles(t *testing.T) {
	r, _ := newReader(t, "key=k")
	rig.Must(read(t, r, zipped(t)))(t)
	rig.Must(r.Bundle.Unpack(t.Context()))(t)
	if published.HasData(r.Bundle.Folder) {
		t.Error("a new folder has data")
	}
	rig.Must(0, os.WriteFile(filepath.Join(r.Bundle.Folder, "bin", "memory.jsonl"), nil, 0o600))(t)
	if !published.HasData(r.Bundle.Folder) {
		t.Error("the server's file is not noticed")
	}
}

func TestRegistry(t *testing.T) {
	bundle := zipped(t)
	var registry *httptest.Server
	registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := func(version, status, members string) {
			_, _ = fmt.Fprintf(w, `{"server": {"name": "a.b/c", "version": %q, "packages": [{%s}]}, "_meta": {"io.modelcontextprotocol.registry/official": {"status": %q}}}`, version, members, status)
		}
		const pypi, mcpb = `"registryType": "pypi", "identifier": "c"`, `"registryType": "mcpb", "identifier": "%s/b.mcpb", "fileSha256": "%x"`
		switch strings.TrimPrefix(r.RequestURI, "/v0.1/servers/a.b%2Fc/versions/") {
		case "latest", "other":
			answer("2", "active", pypi)
		case "1%2Bold":
			answer("1+old", "deprecated", pypi)
		case "gone":
			answer("gone", "deleted", pypi)
		case "bundle":
			answer("bundle", "active", fmt.Sprintf(mcpb, registry.URL, sha256.Sum256([]byte(bundle))))
		case "swapped":
			answer("swapped", "active", fmt.Sprintf(mcpb, registry.URL, sha256.Sum256(nil)))
		case "/b.mcpb":
			_, _ = fmt.Fprint(w, bundle)
		case "down":
			http.Error(w, "<html>", http.StatusBadGateway)
		default:
			http.Error(w, `{"error": "Server not found"}`, http.StatusNotFound)
		}
	}))
	defer registry.Close()
	for version, want := range map[string]string{
		"": `^\[uvx c==2\] \[\] <nil>`, "@1+old": `^\[uvx c==1\+old\] .*deprecated.* <nil>`, "@gone": "deleted.* 2$", "@other": "not the server.* 3$",
		"@bundle": `run a b .*--set key=VALUE`, "@swapped": "has the SHA-256.* 3$", "@down": "502.* 3$", "@none": "Server not found.* 2$",
	} {
		r, notes := newReader(t)
		r.Registry = registry.URL + "/"
		s, err := r.Read(t.Context(), "registry:a.b/c"+version)
		if got := fmt.Sprint(s.Command, *notes, err, fault.KindOf(err).ExitCode()); !regexp.MustCompile("(?s)" + want).MatchString(got) {
			t.Errorf("%q gives %s", version, got)
		}
	}
}
