package limits_test

import (
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"baton/internal/inbuf"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
	"baton/protocol/openwire"
)

func TestConnectionsWithoutEndLeaveFilesForTheStore(t *testing.T) {
	t.Parallel()
	b := broker{&testenv.Broker{STOMP: testenv.Address(t), OpenWire: testenv.Address(t)}, t}
	path := config(t, "127.0.0.1:${stomp.port}", b.STOMP, "127.0.0.1:${openwire.port}", b.OpenWire, `/kahadb"`, `/kahadb" journalMaxFileLength="256kb"`)
	b.Process = testenv.Start(t, "baton", exec.Command("sh", "-c", `ulimit -n 128 && exec "$@"`, "sh",
		testenv.BatonBinary(t), "start", path, "--admin", "off", "-Dbroker.name=few-files", "-Dactivemq.data="+t.TempDir()))
	testenv.Eventually(t, "a master", b.IsMaster)
	good := b.dial()

	wantError(t, untilRefused(func(string) error {
		_, err := probe.TryDial(t, b.STOMP)
		return err
	}), "the broker has the 64 connections that its open files (ulimit -n) and memory allow")
	for range 200 {
		b.open(b.OpenWire, "")
	}
	for n := range 64 { // several journal files
		good.Send("/queue/a", block, "n", strconv.Itoa(n))
	}
	b.serves(good)
	if lines := strings.Count(b.Log(), "refusing new connections"); lines == 0 || lines > 20 || strings.Contains(b.Log(), "too many open files") {
		t.Errorf("the log has %d refusals, or the process ran out of files", lines)
	}
}

func TestClientsThatNeverLogInGiveUpTheirPlaces(t *testing.T) {
	address := testenv.Address(t)
	b := start(t, "</transportConnectors>",
		`<transportConnector uri="auto://`+address+`?maximumConnections=1&amp;connectAttemptTimeout=2000&amp;wireFormat.maxInactivityDuration=0"/></transportConnectors>`)
	b.WaitLog("is the master")
	idle := b.open(address, "")
	if _, err := openwire.Greet(inbuf.New(idle), idle, openwire.DefaultFormat()); err != nil {
		t.Fatal(err)
	}
	var good *probe.Client
	testenv.Eventually(t, "a place", func() bool {
		var err error
		good, err = probe.TryDial(t, address)
		return err == nil
	})
	_, _ = io.Copy(io.Discard, idle)
	b.WaitLog("it has not logged in, and another client needs its place")
	testenv.Eventually(t, "a refusal with its reason", func() bool {
		_, err := probe.TryDial(t, address)
		return err != nil && err.Error() == "maximumConnections (1) is reached"
	})
	b.serves(good)
}
