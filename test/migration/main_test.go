// Package migration tests Baton against real ActiveMQ on one store: taking over, handing back, and
// the `baton store` commands.
package migration

import (
	"bufio"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"baton/internal/peer"
	"baton/internal/testenv"
)

var (
	turns = flag.Int("turns", 0, "times that each broker is master; if set, every test takes its long form")
	seeds = flag.Int("seeds", 4, "random histories to compare with ActiveMQ")
)

func long() bool { return *turns > 0 }

// releases gives the classpath of each ActiveMQ.
var releases = map[string]func(testing.TB) string{"5": testenv.DebianActiveMQ, "6": currentActiveMQ, "5.15": oldStores}

// oldStores is the last release with the older layout of the index, and has only its stores.
func oldStores(t testing.TB) string {
	return testenv.Maven(t, "org.apache.activemq:activemq-kahadb-store:5.15.16")
}

// currentActiveMQ adds the libraries with which it shows scheduled jobs to a STOMP client.
func currentActiveMQ(t testing.TB) string {
	return testenv.CurrentActiveMQ(t) + ":" + testenv.Maven(t, "com.thoughtworks.xstream:xstream:1.4.21", "org.codehaus.jettison:jettison:1.5.7")
}

// classes is where the programs in testdata are compiled to, once for each classpath.
var classes struct {
	sync.Mutex
	root string
	dirs map[string]string
}

func TestMain(m *testing.M) {
	root, err := os.MkdirTemp("", "baton-migration-")
	if err != nil {
		panic(err)
	}
	classes.root, classes.dirs = root, map[string]string{}
	defer os.RemoveAll(root)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// java returns the command that runs a program in testdata with one of ActiveMQ's classpaths.
func java(t testing.TB, classpath string, options []string, program string, args ...string) *exec.Cmd {
	t.Helper()
	classes.Lock()
	defer classes.Unlock()
	if classes.dirs[classpath] == "" {
		dir, err := os.MkdirTemp(classes.root, "")
		must(t, err)
		sources, err := filepath.Glob("testdata/*.java")
		must(t, err)
		flags := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror", "-cp", classpath, "-d", dir}
		output(t, exec.Command("javac", append(flags, sources...)...))
		classes.dirs[classpath] = dir
	}
	common := []string{"-Dfile.encoding=UTF-8", "-cp", classes.dirs[classpath] + ":" + classpath, program}
	return exec.Command("java", slices.Concat(options, common, args)...)
}

func quickJava(t testing.TB, classpath, program string, args ...string) *exec.Cmd {
	t.Helper()
	return java(t, classpath, peer.QuickJVM(), program, args...)
}

// output runs a command that must succeed and returns its standard output.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var problems strings.Builder
	cmd.Stderr = &problems
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(cmd.Path), err, text, problems.String())
	}
	return string(text)
}

// converse starts a command and returns its input and the lines of its output.
func converse(t testing.TB, name string, cmd *exec.Cmd) (*peer.Process, io.WriteCloser, *bufio.Scanner) {
	t.Helper()
	input, err := cmd.StdinPipe()
	must(t, err)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	t.Cleanup(func() { reader.Close() })
	cmd.Stdout = writer
	lines := bufio.NewScanner(reader)
	lines.Buffer(nil, 1<<24)
	return testenv.Start(t, name, cmd), input, lines
}

func expectSame(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%.3000s\nwant:\n%.3000s", what, got, want)
	}
}

func expectContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// pair is one ActiveMQ and one Baton with the same config and store.
type pair struct {
	t          *testing.T
	classpath  string
	config     string
	properties testenv.Properties
	// Each is nil until its first start.
	activeMQ, baton *testenv.Broker
}

const prioritized = `<destinationPolicy><policyMap><policyEntries>
<policyEntry queue="*.priority" prioritizedMessages="true"/></policyEntries></policyMap></destinationPolicy><persistenceAdapter>`

func newPair(t *testing.T, classpath, store string) *pair {
	p := &pair{t: t, classpath: classpath, properties: testenv.Properties{}}
	if store == "kahadb" {
		p.config = testenv.Config(t, "single.xml", "<persistenceAdapter>", prioritized, `/kahadb"/>`,
			`/kahadb" journalMaxFileLength="64kb" checkpointInterval="400" cleanupInterval="700" compactAcksAfterNoGC="1" compactAcksIgnoresStoreGrowth="true" lockKeepAlivePeriod="200">
			<locker><shared-file-locker lockAcquireSleepInterval="100"/></locker></kahaDB>`)
	} else {
		name := map[string]string{"postgres": "jdbc-rowlock.xml", "postgres-lease": "jdbc-lease.xml"}[store]
		p.config = testenv.Config(t, name, "<persistenceAdapter>", prioritized, `useJmx="false"`, `useJmx="false" schedulerSupport="true"`)
		p.properties = testenv.JDBC(testenv.Database(t))
	}
	p.properties["activemq.data"], p.properties["broker.name"] = t.TempDir(), "pair"
	return p
}

func (p *pair) startActiveMQ() *testenv.Broker {
	if p.activeMQ == nil {
		p.activeMQ = testenv.ActiveMQ(p.t, p.classpath, p.config, p.properties)
		return p.activeMQ
	}
	return p.activeMQ.Start()
}

func (p *pair) startBaton() *testenv.Broker {
	if p.baton == nil {
		p.baton = testenv.Baton(p.t, p.config, p.properties)
		return p.baton
	}
	return p.baton.Start()
}

// eachPair runs a test with each store and each ActiveMQ release: in the long form in every
// combination, and otherwise in the two that are named.
func eachPair(t *testing.T, kahaDBRelease, postgresRelease string, test func(*testing.T, *pair)) {
	t.Parallel()
	for _, store := range [][2]string{{"kahadb", kahaDBRelease}, {"postgres", postgresRelease}, {"postgres-lease"}} {
		for _, release := range []string{"5", "6"} {
			if long() || release == store[1] {
				t.Run(store[0]+"-activemq"+release, func(t *testing.T) {
					t.Parallel()
					test(t, newPair(t, releases[release](t), store[0]))
				})
			}
		}
	}
}

// stop ends a broker cleanly. The JVM reports the signal in its exit status, so that is not checked.
func stop(broker *testenv.Broker) { _ = broker.Stop() }
