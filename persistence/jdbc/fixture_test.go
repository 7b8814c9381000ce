package jdbc

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"baton/internal/testenv"
	"baton/persistence/storetest"
)

var newFixture = flag.String("fixture", "", "add a dump of today's tables under this name, such as format-2")

// A change to the tables adds a fixture. None is ever changed or removed.
func TestEveryEarlierFormatOpens(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture+".sql"))
	}
	paths, _ := filepath.Glob("testdata/format-*.sql")
	if len(paths) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dump, err := os.ReadFile(path)
			must(t, err)
			s := newSite(t, testenv.Database(t))
			s.exec(string(dump))
			m := s.openWith(s.lease())
			storetest.ExpectSample(t, m)
			if m.term.Epoch() != 2 {
				t.Errorf("the second term has epoch %d", m.term.Epoch())
			}
		})
	}
}

func writeFixture(t *testing.T, path string) {
	s := newSite(t, testenv.Database(t))
	m := s.openWith(s.lease())
	storetest.WriteSample(t, m)
	must(t, m.Close())
	dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", s.database.URL()).Output()
	must(t, err)
	// What is left does not depend on the version of PostgreSQL.
	must(t, os.WriteFile(path, regexp.MustCompile(`(?m)^(--.*|SET .*|SELECT .*|\\.*|)\n`).ReplaceAll(dump, nil), 0o600))
}
