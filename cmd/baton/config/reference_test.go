package config

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
	"baton/cmd/baton/config/table"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/configuration.md")

func TestTheReferencePageIsCurrent(t *testing.T) {
	const path, marker = "../../../docs/configuration.md", "<!-- The rest is written by: go test ./cmd/baton/config -run Reference -update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	r := newReader(spring.Environment{}, hclog.NewNullLogger(), &report.Report{})
	want := prose + marker + table.Reference("beans", r.topLevel()...)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Errorf("%s is out of date; run this test with -update", path)
	}
}
