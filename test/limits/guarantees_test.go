package limits_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheGuaranteesPageNamesTestsThatExist(t *testing.T) {
	page, err := os.ReadFile("../../docs/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)(?:\\| `([a-z/]+)` )?\\| (`Test.*)\\|$").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("the page names no tests")
	}
	for _, row := range rows {
		directory, source := cmp.Or(row[1], "test/limits"), ""
		paths, _ := filepath.Glob(filepath.Join("../..", directory, "*_test.go"))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			source += string(text)
		}
		for _, name := range regexp.MustCompile(`Test\w+`).FindAllString(row[2], -1) {
			if !strings.Contains(source, "func "+name+"(") {
				t.Errorf("%s has no %s", directory, name)
			}
		}
	}
}
