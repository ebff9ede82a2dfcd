// Package docs checks the manual's links. Its commands and manifests are run in test/envtest.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var (
	code        = regexp.MustCompile("(?ms)^```.*?^```$")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w\- ]`)
)

func prose(g Gomega, path string) string {
	text, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	return code.ReplaceAllString(string(text), "")
}

// anchors are made as GitHub makes them.
func anchors(text string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func pages(g Gomega, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, err := filepath.Glob("../../" + pattern)
		g.Expect(found, err).NotTo(BeEmpty(), pattern)
		paths = append(paths, found...)
	}
	return paths
}

func TestEveryLinkLeadsToAFileAndAHeading(t *testing.T) {
	g := NewWithT(t)
	for _, page := range pages(g, "*.md", "docs/*.md", "docs/*/*.md") {
		for _, found := range link.FindAllStringSubmatch(prose(g, page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			g.Expect(target).To(BeAnExistingFile(), "%s links to it", page)
			if found[2] != "" {
				g.Expect(anchors(prose(g, target))).To(ContainElement(found[2]), "%s links to a heading of %s", page, target)
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	g := NewWithT(t)
	index := prose(g, "../../docs/README.md")
	for _, page := range pages(g, "docs/*/*.md") {
		g.Expect(index).To(ContainSubstring("(" + strings.TrimPrefix(page, "../../docs/") + ")"))
	}
}
