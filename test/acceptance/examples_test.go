//go:build unix

package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpq/test/rig"
)

// TestDocumentedExamples runs every console block in the README and the docs.
// Lines that begin with "$ " are commands, and the rest is what they print.
func TestDocumentedExamples(t *testing.T) {
	t.Parallel()
	for page, text := range manual(t) {
		blocks := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(text, -1)
		if blocks == nil && page != "README.md" {
			continue
		}
		t.Run(page, func(t *testing.T) {
			s := newSandbox(t)
			// A block that begins with a file's name in a comment is that file.
			for _, file := range regexp.MustCompile("(?s)```jsonc\n// (\\S+\\.json)\n(.*?)```").FindAllStringSubmatch(text, -1) {
				s.write(file[1], file[2])
			}
			var script, want strings.Builder
			for _, block := range blocks {
				for line := range strings.Lines(block[1]) {
					if command, ok := strings.CutPrefix(line, "$ "); ok {
						script.WriteString(command)
					} else {
						want.WriteString(line)
					}
				}
			}
			got, _ := s.command("sh", "-c", script.String()).CombinedOutput()
			if string(got) != want.String() || want.Len() == 0 {
				t.Errorf("got:\n%s\nwant:\n%s", got, want.String())
			}
		})
	}
}

func TestDocumentedMakeRule(t *testing.T) {
	s := newSandbox(t)
	s.needs("make")
	s.write("Makefile", regexp.MustCompile("(?s)```make\n(.*?)```").FindStringSubmatch(manual(t)["docs/scripting.md"])[1])
	s.expectImages("", "-j3", "red.png", "green.png", "blue.png")
}

func TestExampleScript(t *testing.T) {
	s := newSandbox(t)
	s.write("a b.txt", "one two three\n")
	s.write("c.txt", "four\n")
	out := rig.Must(s.command("sh", filepath.Join(rig.Root(), "examples", "report.sh"), "a b.txt", "c.txt").CombinedOutput())(s)
	s.expect(string(out), "^3 words in a b.txt\n1 words in c.txt\nhello 1\nhello 2\nhello 3\nrested for 0 seconds\n$")
	s.expect(string(rig.Must(s.command("mcpq", "session", "list").Output())(s)), "^$")
}

func TestExampleScriptRunsFromItsRecording(t *testing.T) {
	s := newSandbox(t)
	s.write("a.txt", "one two three\n")
	run := func(setting string) string {
		return string(rig.Must(s.command("env", setting, "sh", filepath.Join(rig.Root(), "examples", "report.sh"), "a.txt").CombinedOutput())(s))
	}
	live := run("RECORD=run.jsonl")
	s.expect(live, "^3 words in a.txt\n")
	s.expect(run("SERVER=replay:run.jsonl"), "^"+regexp.QuoteMeta(live)+"$")
}

func TestExampleMakefile(t *testing.T) {
	s := newSandbox(t)
	s.needs("make")
	s.expectImages("build/", "-j3", "-f", filepath.Join(rig.Root(), "examples", "Makefile"))
}

func TestExampleNightlyJob(t *testing.T) {
	s := newSandbox(t)
	s.needs("make")
	s.run("env", "TMPDIR="+s.path(""), "make", "-j2", "-f", filepath.Join(rig.Root(), "examples", "nightly", "Makefile"))
	for name, want := range map[string]string{
		"issues.csv": "id,state\n1,open\n2,closed\n3,open\n4,closed\n5,open\n6,closed\n", "build.json": `{"id":7,"state":"done"}` + "\n",
		"quota.txt": "4200\n", "reports/summary.md": "# Six issues\n", "reports/states.csv": "open,closed\n3,3\n",
	} {
		s.expect(string(rig.Must(os.ReadFile(s.path(name)))(t)), "^"+regexp.QuoteMeta(want)+"$")
	}
}

// expectImages runs make, which must draw three images in a folder and leave no session.
func (s sandbox) expectImages(folder string, args ...string) {
	rig.Must(s.command(append([]string{"make"}, args...)...).CombinedOutput())(s)
	for _, color := range []string{"red", "green", "blue"} {
		s.expect(string(rig.Must(os.ReadFile(s.path(folder + color + ".png")))(s)[1:4]), "PNG")
	}
	if !rig.Eventually(func() bool { return len(rig.Must(s.command("mcpq", "session", "list").Output())(s)) == 0 }) {
		s.Error("the session outlived make")
	}
}

func TestExampleUtilities(t *testing.T) {
	s := newSandbox(t)
	s.needs("jq")
	s.write("utilities.json", string(rig.Must(os.ReadFile(filepath.Join(rig.Root(), "examples", "utilities.json")))(t)))
	s.write("old.tmp", "")
	call := func(words ...string) string {
		return s.run(append([]string{"mcpq", "call", "script:utilities.json"}, words...)...)
	}
	s.expect(call("grep", "pattern=^B", "text=a\nb\n", "ignoreCase=true"), `^b\n$`)
	s.expect(call("grep", "pattern=-x", "text=a"), `^\s*$`)
	s.expect(call("jq", "filter=.a", `document={"a":"x"}`, "raw=true"), `^x\n$`)
	call("delete", "file=old.tmp", "--answer", "answer=true")
	if _, err := os.Stat(s.path("old.tmp")); err == nil {
		t.Error("the file is still there")
	}
}

func TestThePageForAgents(t *testing.T) {
	s := newSandbox(t)
	page := s.run("mcpq", "help", "agents")
	examples := regexp.MustCompile(`(?m)^  \$ (.*)\n((?:  [^$].*\n)*)`).FindAllStringSubmatch(page, -1)
	if lines := strings.Count(page, "\n"); lines >= 60 || len(examples) != strings.Count(page, "\n  $ ") {
		t.Errorf("the page has %d lines, and %d examples were found", lines, len(examples))
	}
	for _, example := range examples {
		if got, want := s.run("sh", "-c", example[1]), regexp.MustCompile(`(?m)^  `).ReplaceAllString(example[2], ""); got != want {
			t.Errorf("%s printed %q, want %q", example[1], got, want)
		}
	}
}

func TestHelpFitsAScreen(t *testing.T) {
	s := newSandbox(t)
	if help := s.run("mcpq", "--help"); !regexp.MustCompile(`^(.*\n){1,23}$`).MatchString(help) || regexp.MustCompile(`.{81}`).MatchString(help) {
		t.Errorf("this is more than 24 lines of 80:\n%s", help)
	}
	s.expect(s.run("mcpq", "help"), `(?s)group:A,B.*Use a server:\n  call +call a tool`)
}
