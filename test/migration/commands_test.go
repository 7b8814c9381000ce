package migration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"baton/internal/testenv"
	"baton/persistence/kahadb/takeover"
)

// expectFailure runs a command that must exit with status 1 and print the parts.
func expectFailure(t *testing.T, cmd *exec.Cmd, parts ...string) {
	t.Helper()
	text, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%v ended with %v:\n%s", cmd.Args[1:], cmd.ProcessState, text)
	}
	expectContains(t, string(text), parts...)
}

func TestStoreCommands(t *testing.T) {
	t.Parallel()
	activeMQ := startDriver(t, testenv.DebianActiveMQ(t))
	want, crashed, stopped := activeMQ.write(t, ordinary)
	newDirectory := func() string { return filepath.Join(t.TempDir(), "new") }

	t.Run("inspect", func(t *testing.T) {
		before := fingerprint(t, crashed)
		report := regexp.MustCompile(` +`).ReplaceAllString(output(t, storeCommand(t, "inspect", crashed)), " ")
		expectContains(t, report, "queue://q 5\n", "topic://t 2\n", "subscription client:one where name <> 'one' 1\n", `XID:[7,"x1","\x01"] 1 1`,
			"queue://q (3), subscriptions (2)\n", "prepared operations (2), topic://t (2), acknowledgements back to db-1.log\n", "Takeover: would succeed")
		expectSame(t, "the source", fingerprint(t, crashed), before)
		expectFailure(t, storeCommand(t, "inspect", t.TempDir()), "is not a KahaDB store")
	})

	t.Run("copy to PostgreSQL and back", func(t *testing.T) {
		p, back, before := newPair(t, "", "postgres"), newDirectory(), fingerprint(t, crashed)
		expectContains(t, output(t, p.store("copy", crashed, p.config)), "Copied 7 messages, 2 destinations, 2 subscriptions and 1 prepared transaction")
		expectSame(t, "the source", fingerprint(t, crashed), before)
		expectFailure(t, p.store("copy", crashed, p.config), "the target is not empty")
		output(t, p.store("copy", p.config, back))
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, back), want)
		expectFailure(t, p.store("copy", crashed, back), "holds a store already")
	})

	t.Run("salvage", func(t *testing.T) {
		damaged, target := clone(t, stopped), newDirectory()
		spoil(t, damaged, "db-3.log", 10)
		before := fingerprint(t, damaged)
		expectFailure(t, storeCommand(t, "inspect", damaged), "Takeover: would be refused")
		expectFailure(t, storeCommand(t, "verify", damaged), "db-3.log is damaged", `message "ID:driver-1:1:1:10" of "queue://q"`, "6 messages")
		expectFailure(t, storeCommand(t, "copy", damaged, target), "baton store salvage")
		expectContains(t, output(t, storeCommand(t, "salvage", damaged, target)), `message "ID:driver-1:1:1:10"`, "Copied 6 messages")
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, target), strings.Replace(want, " 10 ", " ", 1))
		expectSame(t, "the source", fingerprint(t, damaged), before)

		spoil(t, target, "db-1.log", 11)
		expectFailure(t, storeCommand(t, "verify", target), "db-1.log is damaged")
	})

	t.Run("salvage without the index", func(t *testing.T) {
		damaged, target := clone(t, stopped), newDirectory()
		edit(t, damaged, "db.data", func(data []byte) []byte { return data[:5*4096] })
		expectContains(t, output(t, storeCommand(t, "salvage", damaged, target)), "only the journal was read")
		expectSame(t, "Baton finds", dumpBaton(t, target), want)
	})

	t.Run("an old OpenWire version", func(t *testing.T) {
		old, target := t.TempDir(), newDirectory()
		activeMQ.run(t, "open %s 6; %s; close", old, ordinary)
		before := fingerprint(t, old)
		expectContains(t, fmt.Sprint(takeover.Run(takeoverOptions(old))), "OpenWire version 6", "baton store copy "+old)
		expectFailure(t, storeCommand(t, "inspect", old), "OpenWire version 6")
		output(t, storeCommand(t, "copy", old, target))
		expectSame(t, "the source", fingerprint(t, old), before)
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, target), want)
	})

	t.Run("version 12 needs no copy", func(t *testing.T) {
		newer := t.TempDir()
		activeMQ.run(t, "open %s 12; %s; close", newer, ordinary)
		checkTakeover(t, activeMQ, newer, want, false)
	})
}

func TestMultiKahaDB(t *testing.T) {
	t.Parallel()
	properties := testenv.Properties{"activemq.data": t.TempDir()}
	directory := filepath.Join(properties["activemq.data"], "kahadb")
	config := testenv.Config(t, "single.xml", "<kahaDB ", "<mKahaDB ", `/kahadb"/>`, `/kahadb"><filteredPersistenceAdapters>
		<filteredKahaDB perDestination="true"><persistenceAdapter><kahaDB journalMaxFileLength="64kb"/></persistenceAdapter></filteredKahaDB>
		</filteredPersistenceAdapters></mKahaDB>`)
	activeMQ := testenv.ActiveMQ(t, testenv.DebianActiveMQ(t), config, properties).WaitMaster()
	c := connect(t, activeMQ)
	must(t, c.send("/queue/a", "one"))
	must(t, c.send("/queue/b", "two"))
	merged := testenv.Properties{"activemq.data": t.TempDir()}
	target := filepath.Join(merged["activemq.data"], "kahadb")
	expectFailure(t, storeCommand(t, "copy", directory, target), "a broker is master")
	stop(activeMQ)

	before := fingerprint(t, directory)
	expectContains(t, fmt.Sprint(takeover.Run(takeoverOptions(directory))), "is an mKahaDB store", "baton store copy")
	output(t, storeCommand(t, "copy", directory, target))
	expectSame(t, "the source", fingerprint(t, directory), before)
	c = connect(t, testenv.Baton(t, testenv.Config(t, "single.xml"), merged).WaitMaster())
	must(t, c.subscribe("/queue/a"))
	c.expect(t, "one")
	must(t, c.subscribe("/queue/b"))
	c.expect(t, "two")

	// A commit across journals that a crash has left half done is for ActiveMQ to finish.
	_, unfinished, _ := startDriver(t, testenv.DebianActiveMQ(t)).write(t, "send queue://c 1 xmulti; prepare xmulti")
	must(t, os.Rename(unfinished, filepath.Join(directory, "c")))
	expectFailure(t, storeCommand(t, "copy", directory, filepath.Join(t.TempDir(), "new")), "unfinished mKahaDB transaction")
}
