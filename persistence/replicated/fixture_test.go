package replicated

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"baton/persistence/storetest"
)

var newFixture = flag.String("fixture", "", "add today's directories and record under this name, such as format-2")

// A change to a file's format or to the record adds a fixture. None is ever changed or removed.
// Each holds a pair: node0 was master, and the record has the nodes' names in place of their addresses.
func TestEveryEarlierFormatOpens(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", *newFixture))
	}
	fixtures, _ := filepath.Glob("testdata/format-*")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			g := newGroup(t, nil)
			stored, err := os.ReadFile(filepath.Join(fixture, "record.json"))
			must(t, err)
			record := string(stored)
			for range 2 {
				n := g.add()
				n.restore(filepath.Join(fixture, n.options.Name))
				record = strings.ReplaceAll(record, n.placeholder(), n.options.Advertise)
			}
			must(t, g.lock.Swap(t.Context(), 0, []byte(record)))
			g.nodes[1].start()
			storetest.ExpectSample(t, g.master().store())
			g.nodes[0].start()
			g.settle(2)
			if log := g.log.String(); strings.Contains(log, "counts as new") || strings.Contains(log, "cutting off") {
				t.Error("the old master's directory was not taken for what it is")
			}
		})
	}
}

func (n *node) placeholder() string { return "address-of-" + n.options.Name }

// restore copies a directory to the node's, and makes it pass for the original.
func (n *node) restore(from string) {
	directory := n.options.Store.Directory
	must(n.group, os.CopyFS(directory, os.DirFS(from)))
	inode, err := inodeOf(directory)
	must(n.group, err)
	text, err := os.ReadFile(n.disk.Path(identityFile))
	must(n.group, err)
	text = regexp.MustCompile(`"inode":\d+`).ReplaceAll(text, fmt.Appendf(nil, `"inode":%d`, inode))
	must(n.group, os.WriteFile(n.disk.Path(identityFile), text, 0o600))
}

func writeFixture(t *testing.T, fixture string) {
	g := startGroup(t, 2, nil)
	storetest.WriteSample(t, g.master().store())
	stored, _, err := g.lock.Load(t.Context())
	must(t, err)
	record := string(stored)
	for _, n := range g.nodes {
		must(t, os.CopyFS(filepath.Join(fixture, n.options.Name), os.DirFS(n.options.Store.Directory)))
		must(t, os.RemoveAll(filepath.Join(fixture, n.options.Name, "baton.reserve"))) // only room on the disk
		record = strings.ReplaceAll(record, n.options.Advertise, n.placeholder())
	}
	must(t, os.WriteFile(filepath.Join(fixture, "record.json"), []byte(record), 0o600))
}
