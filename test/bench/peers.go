package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"baton/internal/peer"
	"baton/internal/testenv"
)

// peerFiles is where the peers' configs and launchers are, from the top of the repository.
const peerFiles = "test/bench/peers"

var peers = map[string]broker{
	"activemq":  activeMQ("ActiveMQ 5", peer.DebianActiveMQ),
	"activemq6": activeMQ("ActiveMQ 6", testenv.FetchActiveMQ),
	"artemis":   {name: "Artemis", setups: map[setup]setup{single: single, openWire: openWire}, command: artemis, needsReceipts: true},
	"rabbitmq":  {name: "RabbitMQ", setups: map[setup]setup{single: single}, command: rabbitMQ("quorum"), guest: "guest", needsReceipts: true},
	"rabbitmq-classic": {name: "RabbitMQ, classic queues", setups: map[setup]setup{single: single}, command: rabbitMQ("classic"),
		guest: "guest", confirmsEarly: true, needsReceipts: true},
}

func activeMQ(name string, classpath func() (string, error)) broker {
	// It has no replication, and these builds of it no WebSocket, so it gets an easier task.
	setups := maps.Clone(baton.setups)
	setups[replicated], setups[farSlaves], setups[webSocket] = single, single, wide
	return broker{
		name: name, setups: setups,
		command: func(d *deployment, n *node) (*exec.Cmd, error) {
			options := slices.Clone(n.defines)
			if d.setup == managed {
				options = append(options, "-Djava.rmi.server.hostname=127.0.0.1")
				for _, option := range []string{"host=127.0.0.1", "port=" + strconv.Itoa(n.admin.Number), "authenticate=false", "ssl=false"} {
					options = append(options, "-Dcom.sun.management.jmxremote."+option)
				}
			}
			jars, err := classpath()
			return peer.ActiveMQCommand(jars, n.config, n.directory, options...), err
		},
		connections: 3000, backlog: 500_000,
	}
}

const artemisVersion = "2.57.0"

// artemis needs Debian's libaio1 for its native journal, and falls back to Java's files without it.
func artemis(_ *deployment, n *node) (*exec.Cmd, error) {
	artifacts := []string{"org.apache.activemq:activemq-client:5.19.9", "org.slf4j:slf4j-simple:2.0.20"}
	for _, module := range []string{"server", "stomp-protocol", "openwire-protocol"} {
		artifacts = append(artifacts, "org.apache.artemis:artemis-"+module+":"+artemisVersion)
	}
	classpath, err := testenv.FetchMaven(artifacts...)
	if err != nil {
		return nil, err
	}
	jars := strings.Split(classpath, ":")
	native, err := zip.OpenReader(jars[slices.IndexFunc(jars, func(jar string) bool { return strings.Contains(jar, "artemis-native") })])
	if err != nil {
		return nil, err
	}
	defer native.Close()
	libraries, err := fs.Sub(native, "lib/linux-x86_64")
	if err == nil {
		err = os.CopyFS(n.directory, libraries)
	}
	files, _ := filepath.Abs(peerFiles)
	return exec.Command("java", slices.Concat(n.defines, []string{
		"-Xms512m", "-Xmx1g", "-XX:+UseParallelGC", "--enable-native-access=ALL-UNNAMED", "-Djava.library.path=" + n.directory, "-cp", classpath,
		"-Dorg.slf4j.simpleLogger.log.org.apache.activemq.audit=off", files + "/Artemis.java", "file:" + files + "/artemis.xml",
	})...), err
}

// installRabbitMQ returns the directory of its programs.
func installRabbitMQ() (programs string, err error) {
	err = testenv.InCache("rabbitmq", func(dir string) error {
		programs = filepath.Join(dir, "env", "bin")
		if _, err := os.Stat(programs + "/rabbitmq-server"); err == nil {
			return nil
		}
		output, err := exec.Command("micromamba", "create", "--yes", "--prefix", dir+"/env", "--channel", "conda-forge", "rabbitmq-server").CombinedOutput()
		if err != nil {
			return fmt.Errorf("installing RabbitMQ with micromamba: %w: %s", err, output)
		}
		return nil
	})
	return programs, err
}

// rabbitMQ gets a name daemon on loopback, or it would leave one of its own running. Its script ends
// by becoming the Erlang machine if it may read input.
func rabbitMQ(queueType string) func(*deployment, *node) (*exec.Cmd, error) {
	return func(d *deployment, n *node) (*exec.Cmd, error) {
		plugins, config := filepath.Join(n.directory, "plugins"), filepath.Join(n.directory, "rabbitmq.conf")
		programs, err := installRabbitMQ()
		if err != nil {
			return nil, err
		}
		names, cmd := exec.Command(programs+"/epmd"), exec.Command(programs+"/rabbitmq-server")
		names.Env = append(os.Environ(), "PATH="+programs+":"+os.Getenv("PATH"), "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+strconv.Itoa(n.replication.Number))
		cmd.Env = append(names.Environ(), "HOME="+n.directory, "RABBITMQ_MNESIA_BASE="+n.directory, "RABBITMQ_LOG_BASE="+n.directory,
			"RABBITMQ_ENABLED_PLUGINS_FILE="+plugins, "RABBITMQ_CONFIG_FILE="+config, "RABBITMQ_NODENAME=bench@localhost",
			"RABBITMQ_ALLOW_INPUT=true", "RABBITMQ_DIST_PORT="+strconv.Itoa(n.admin.Number),
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput -kernel inet_dist_use_interface {127,0,0,1}")
		daemon, err := peer.Start(names)
		if err != nil {
			return nil, err
		}
		d.closers = append(d.closers, daemon.Kill)
		settings := "listeners.tcp = none\ndefault_queue_type = " + queueType + "\nstomp.listeners.tcp.1 = " + n.stomp.Address() + "\n"
		return cmd, errors.Join(os.WriteFile(plugins, []byte("[rabbitmq_stomp].\n"), 0o600), os.WriteFile(config, []byte(settings), 0o600))
	}
}
