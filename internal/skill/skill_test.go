package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
)

func entryWith(uri string, size int) rawjson.Value {
	return rawjson.Value(fmt.Sprintf(`{"uri":"skill://a/SKILL.md","frontmatter":{"name":"a","description":"d"},`+
		`"resources":[{"uri":%s,"size":%d},{"uri":"skill://a/SKILL.md","size":1}]}`, rawjson.Quote(uri), size))
}

func pathsOf(value rawjson.Value) ([]string, error) {
	e, err := ParseEntry(value)
	if err != nil {
		return nil, err
	}
	return e.Paths()
}

func TestEntriesThatAreRefused(t *testing.T) {
	for uri, want := range map[string]string{
		"skill://a/b/c%20d": "[a/SKILL.md a/b/c d]", "skill://ab/c": "outside", "skill://a/SKILL.md": "twice", "skill://a/skill.md": "twice",
		"skill://a/../b": "not safe", "skill://a/%2e%2e/b": "not safe", "skill://a/b%2fc": "not safe", `skill://a/..\b`: "not safe",
		"skill://a//etc": "not safe", "skill://a/b/": "not safe", "skill://a/%00": "not safe", "skill://a/.GIT/config": "not safe", "skill://a/%zz": "not safe",
	} {
		if paths, err := pathsOf(entryWith(uri, 1)); !strings.Contains(filepath.ToSlash(fmt.Sprint(paths, err)), want) {
			t.Errorf("%s: got %v, %v", uri, paths, err)
		}
	}
	for size, want := range map[int]string{-1: "no size", maxBytes: "up to 512 files", 1 << 62: "up to 512 files", maxBytes - 1: "<nil>"} {
		if _, err := ParseEntry(entryWith("skill://a/b", size)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%d bytes: got %v", size, err)
		}
	}
}

func TestFrontmatterAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"---\nz: 1\na: [x, 2.5, true, ~]\n---\n---\n":       `{"z":1,"a":["x",2.5,true,null]}`,
		"\uFEFF---\r\na: >\r\n  one\r\n  two\r\n---\r\n":    `{"a":"one two\n"}`,
		"--- \n# why\nd: 2026-01-02\nv: '1.10'\nn: no\n---": `{"d":"2026-01-02","v":"1.10","n":"no"}`,
		"---\na: &x {b: 1}\nc: *x\n---\n":                   `{"a":{"b":1},"c":{"b":1}}`,
		"# Title\n---\na: 1\n---\n":                         "does not begin",
		"---\na: 1\n":                                       "does not begin",
		"---\na: 1\na: 2\n---\n":                            "[3:1]",
		"---\n- a\n---\n":                                   "has no fields",
		"---\nd: Use when: asked\n---\n":                    "may need quotes",
		"---\na: [010, 1_000, 0b11, 1e3, 0x1F, !!str 1.0, yes, 1:30]\n<<: {b: }\n---\n": `{"a":[10,"1_000","0b11",1000,31,"1.0","yes","1:30"],"<<":{"b":null}}`,
		"---\na: .inf\n---\n": "no way to write",
		"---\na: &a " + strings.Repeat("x", 1000) + "\nb: [" + strings.Repeat("*a,", 40) + "]\n---\n": "too much data",
	} {
		if got, err := frontmatterOf([]byte(text)); !strings.Contains(fmt.Sprintf("%s %v", got, err), want) {
			t.Errorf("%q: got %s, %v", text, got, err)
		}
	}
}

func TestALinkToASecretIsNotServed(t *testing.T) {
	for _, target := range []string{os.Args[0], ".env"} {
		dir := t.TempDir()
		_ = os.WriteFile(filepath.Join(dir, ".env"), nil, 0o600)
		_ = os.Symlink(target, filepath.Join(dir, "link"))
		if _, err := os.Lstat(filepath.Join(dir, "link")); err != nil {
			t.Skip(err)
		}
		if _, err := Load(dir); !strings.Contains(fmt.Sprint(err), "link is not a file within") {
			t.Errorf("%s: got %v", target, err)
		}
	}
}

func TestASkillThatCannotBeWrittenLeavesNothing(t *testing.T) {
	entry, _ := ParseEntry(entryWith("skill://a/SKILL.md/below-a-file", 1))
	dir := t.TempDir()
	_, err := (&Folder{Entry: entry}).Save(dir)
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func FuzzFrontmatter(f *testing.F) {
	for _, seed := range []string{"a: 1", "a: &x [1, {b: c}]\nd: *x", "? [a]\n: !!binary aGk=", "<<: {a: 1}\nb: |+\n  x\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file := []byte("---\n" + text + "\n---\n")
		if fields, err := frontmatterOf(file); err == nil {
			if _, err := rawjson.Parse(fields); err != nil {
				t.Fatalf("%s: %v", fields, err)
			}
		}
	})
}

func FuzzAFileStaysInItsSkill(f *testing.F) {
	for _, seed := range []string{"b/c", "%2e%2e/b", "../b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		paths, _ := pathsOf(entryWith("skill://a/"+rest, 1))
		for _, path := range paths {
			if !filepath.IsLocal(path) || !strings.HasPrefix(filepath.ToSlash(path), "a/") {
				t.Fatalf("%q goes to %q", rest, path)
			}
		}
	})
}
