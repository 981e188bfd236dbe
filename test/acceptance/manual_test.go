//go:build unix

package acceptance

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcpq/test/rig"
)

// manual returns the text of each Markdown page, by its path in the repository.
func manual(t *testing.T) map[string]string {
	return filesMatching(t, "*.md", "docs/*.md", "docs/*/*.md")
}

func filesMatching(t *testing.T, patterns ...string) map[string]string {
	root, texts := os.DirFS(rig.Root()), map[string]string{}
	for _, pattern := range patterns {
		for _, name := range rig.Must(fs.Glob(root, pattern))(t) {
			texts[name] = string(rig.Must(fs.ReadFile(root, name))(t))
		}
	}
	return texts
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := manual(t)
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(text, -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			if _, err := fs.Stat(os.DirFS(rig.Root()), target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(strings.ToLower(page), -1) {
		names = append(names, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading[1], ""), " ", "-"))
	}
	return names
}

func TestTheManualHasEveryVariable(t *testing.T) {
	page := manual(t)["docs/environment.md"]
	for name, source := range filesMatching(t, "*/*.go", "internal/*/*.go", "internal/*/*/*.go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		for _, variable := range regexp.MustCompile(`\bMCPQ_[A-Z_]+`).FindAllString(source, -1) {
			if !strings.Contains(page, "`"+variable) {
				t.Errorf("%s uses %s, which docs/environment.md does not have", name, variable)
			}
		}
	}
}
