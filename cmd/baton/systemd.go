package main

import "github.com/coreos/go-systemd/v22/daemon"

const (
	asMaster = "master: serving clients"
	asSlave  = "slave: waiting to take over"
)

// tellSystemd says that the node has started, and in which role. A slave counts as started, since it
// may wait for months. Without systemd this does nothing, and a message that is lost harms no client.
func tellSystemd(role string) {
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady+"\nSTATUS="+role)
}
