package peer

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// QuickJVM puts the options that favour start-up time over peak speed before args.
func QuickJVM(args ...string) []string {
	return append([]string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}, args...)
}

// DebianActiveMQ returns the classpath of Debian's ActiveMQ, broker and client, with what its JDBC
// store needs for PostgreSQL.
var DebianActiveMQ = sync.OnceValues(func() (string, error) {
	packages := []string{"activemq", "libpostgresql-jdbc-java", "libcommons-dbcp2-java", "libxstream-java", "libjettison-java", "libjaxb-api-java"}
	listing, err := exec.Command("dpkg", append([]string{"-L"}, packages...)...).Output()
	if err != nil {
		return "", fmt.Errorf("ActiveMQ is needed (apt-get install %s): %w", strings.Join(packages, " "), err)
	}
	var jars []string
	for _, path := range append(strings.Fields(string(listing)), "/usr/share/java/slf4j-simple.jar") {
		jar, err := filepath.EvalSymlinks(path)
		if err == nil && strings.HasSuffix(path, ".jar") && !strings.Contains(path, "maven-repo") && !strings.Contains(jar, "slf4j-log4j") {
			jars = append(jars, jar)
		}
	}
	slices.Sort(jars)
	return strings.Join(slices.Compact(jars), ":"), nil
})

// ActiveMQCommand returns the command that runs a broker in the foreground. Config and base are
// absolute paths. The options, such as -Dname=value, go to the JVM and override the defaults.
func ActiveMQCommand(classpath, config, base string, options ...string) *exec.Cmd {
	conf := filepath.Dir(config)
	return exec.Command("java", slices.Concat([]string{
		"-Xms64m", "-Xmx1g", "-cp", classpath + ":" + conf,
		"-Dactivemq.home=" + base, "-Dactivemq.base=" + base, "-Dactivemq.data=" + filepath.Join(base, "data"),
		"-Dactivemq.conf=" + conf, "-Dorg.slf4j.simpleLogger.showDateTime=true",
	}, options, []string{"org.apache.activemq.console.command.ShellCommand", "start", "xbean:file:" + config})...)
}
