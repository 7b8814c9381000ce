package proxy

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// madeBy reports whether the other end of an accepted loopback connection is a socket of that
// process. Slaves all dial the one address that their master advertises, so nothing else tells
// them apart.
func madeBy(pid int, accepted net.Conn) bool {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid))
	from := fmt.Sprintf(":%04X", accepted.RemoteAddr().(*net.TCPAddr).Port)
	to := fmt.Sprintf(":%04X", accepted.LocalAddr().(*net.TCPAddr).Port)
	const local, remote, inode = 1, 2, 9 // columns
	for line := range strings.Lines(string(table)) {
		row := strings.Fields(line)
		if len(row) > inode && strings.HasSuffix(row[local], from) && strings.HasSuffix(row[remote], to) {
			return hasOpen(pid, "socket:["+row[inode]+"]")
		}
	}
	return false
}

func hasOpen(pid int, file string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == file {
			return true
		}
	}
	return false
}
