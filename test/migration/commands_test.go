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

// expectRefusal waits for a broker to exit with an error that has the parts.
func expectRefusal(t *testing.T, baton *testenv.Broker, parts ...string) {
	t.Helper()
	await(t, "Baton to exit", baton.Exited())
	if baton.Wait() == nil {
		t.Fatal("Baton exited with status 0")
	}
	expectContains(t, baton.Log(), parts...)
}

// Baton says what it cannot take over while ActiveMQ still serves, and the remedy works.
func TestSlaveRefusesAnOldStore(t *testing.T) {
	t.Parallel()
	properties := testenv.Properties{"activemq.data": t.TempDir()}
	old, plain := testenv.Config(t, "single.xml", `useJmx="false"`, `useJmx="false" storeOpenWireVersion="6"`), testenv.Config(t, "single.xml")
	activeMQ := testenv.ActiveMQ(t, testenv.DebianActiveMQ(t), old, properties).WaitMaster()
	must(t, connect(t, activeMQ).send("/queue/a", "one"))
	must(t, connect(t, activeMQ).send("/queue/later", "two", "AMQ_SCHEDULED_DELAY", "3600000"))
	expectRefusal(t, testenv.Baton(t, old, properties), `storeOpenWireVersion="6"`, "baton store copy")
	expectRefusal(t, testenv.Baton(t, plain, properties), "OpenWire version 6", "baton store copy")
	must(t, connect(t, activeMQ).send("/queue/a", "three"))
	stop(activeMQ)

	output(t, storeCommand(t, "copy", filepath.Join(properties["activemq.data"], "kahadb"), filepath.Join(properties["activemq.data"], "new")))
	baton := testenv.Baton(t, testenv.Config(t, "single.xml", `/kahadb"`, `/new"`), properties).WaitMaster()
	c := connect(t, baton)
	must(t, c.subscribe("/queue/a"))
	c.expect(t, "one", "three")
	expectSame(t, "the delayed messages", browseJobs(t, baton), "two")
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
		expectFailure(t, storeCommand(t, "inspect", t.TempDir()), "there is no store in")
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
		must(t, os.RemoveAll(filepath.Join(damaged, "lock")))
		before := fingerprint(t, damaged)
		expectFailure(t, storeCommand(t, "inspect", damaged), "Takeover: would be refused")
		expectFailure(t, storeCommand(t, "verify", damaged), "db-3.log is damaged", `message "ID:driver-1:1:1:10" of "queue://q"`, "6 messages")
		expectFailure(t, storeCommand(t, "copy", damaged, target), "baton store salvage")
		expectContains(t, output(t, storeCommand(t, "salvage", damaged, target)), `message "ID:driver-1:1:1:10"`, "Copied 6 messages")
		expectSame(t, "ActiveMQ finds", activeMQ.dump(t, target), strings.Replace(want, " 10 ", " ", 1))
		expectSame(t, "the source", fingerprint(t, damaged), before)

		expectRefusal(t, batonOn(t, damaged), "db-3.log is damaged", "baton store salvage "+damaged)
		must(t, os.Remove(filepath.Join(damaged, "lock")))
		expectSame(t, "after a refused start, the store", fingerprint(t, damaged), before)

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
		expectSame(t, "without the index, a copy holds", dumpCopy(t, withoutIndex(t, old)), want)
	})

	t.Run("progress bars are for terminals", func(t *testing.T) {
		terminal := exec.Command("script", "-qec", `"$BATON" store copy "$SOURCE" "$TARGET"`, os.DevNull)
		terminal.Env = append(os.Environ(), "SHELL=/bin/sh", "BATON="+testenv.BatonBinary(t), "SOURCE="+stopped, "TARGET="+newDirectory())
		expectContains(t, output(t, terminal), "Reading 100%", "Copying 100%", "Copied 7 messages")
		piped, err := storeCommand(t, "verify", stopped).CombinedOutput()
		must(t, err)
		expectSame(t, "a pipe gets", string(piped), "Found 7 messages, 2 destinations, 2 subscriptions and 1 prepared transaction intact.\n")
	})

	t.Run("a file that Baton's store has lost", func(t *testing.T) {
		damaged := clone(t, stopped)
		dumpBaton(t, damaged)
		must(t, os.Remove(filepath.Join(damaged, "db-1.log")))
		expectFailure(t, storeCommand(t, "verify", damaged), "db-1.log is missing")
		expectFailure(t, storeCommand(t, "copy", damaged, newDirectory()), "baton store salvage")
		expectContains(t, output(t, storeCommand(t, "salvage", damaged, newDirectory())), "db-1.log is missing", "Copied 2 messages")
	})

	t.Run("wrong names", func(t *testing.T) {
		jobs, absent := t.TempDir(), newDirectory()
		activeMQ.run(t, "open-jobs %s; schedule 1 900000; close-jobs", jobs)
		expectFailure(t, storeCommand(t, "inspect", jobs), "is ActiveMQ's scheduler store")
		expectFailure(t, storeCommand(t, "inspect", filepath.Join(stopped, "db-1.log")), "name its directory")
		expectFailure(t, storeCommand(t, "inspect", "jdbc:postgresql:activemq"), "name a database by the activemq.xml")
		expectFailure(t, storeCommand(t, "copy", absent, newDirectory()), "there is no store in "+absent)
		expectFailure(t, storeCommand(t, "handback", stopped), `schedulerSupport="true"`)
		p := newPair(t, "", "kahadb")
		expectFailure(t, p.store("inspect", p.config), "there is no store in", "-D properties")
		expectFailure(t, p.store("handback", p.config), "there is no store in", "-D properties")
		expectSame(t, "the commands have made", fingerprint(t, p.properties["activemq.data"]), "")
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
	expectRefusal(t, testenv.Baton(t, config, properties), "<mKahaDB> is not supported", "baton store copy")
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
