package zookeeper

import (
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"
)

const (
	defaultPort       = "2181"
	minSessionTimeout = 100 * time.Millisecond
	maxSessionTimeout = time.Hour
)

// Options configures a Locker.
type Options struct {
	// Address is zkAddress: host:port pairs with commas between them, and perhaps a /chroot at the end.
	Address string
	// Path is zkPath. The nodes of a group share it.
	Path string
	// SessionTimeout is zkSessionTimeout: how long a frozen or cut-off master keeps the lock.
	// The servers may grant another, between 2 and 20 of their ticks by default.
	SessionTimeout time.Duration
	// User and Password are for digest authentication. With them, only that user may touch Path.
	User, Password string
	// FailIfLocked makes Acquire fail with lock.ErrLocked where it would wait for a master.
	FailIfLocked bool
	// Name is the broker's name, which the logs of its slaves show.
	Name   string
	Logger hclog.Logger
}

// DefaultOptions returns the options of a zookeeper-locker with no attributes.
func DefaultOptions() Options {
	return Options{Address: "127.0.0.1:" + defaultPort, Path: "/baton", SessionTimeout: 4 * time.Second, Logger: hclog.NewNullLogger()}
}

// resolve checks the options, and returns the servers and the group's whole path.
func (o Options) resolve() (servers []string, root string, err error) {
	hosts, chroot, _ := strings.Cut(o.Address, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		server, ok := withPort(strings.TrimSpace(host))
		if !ok {
			return nil, "", fmt.Errorf("zkAddress %q is not a list of host:port with commas between them", o.Address)
		}
		servers = append(servers, server)
	}
	root = path.Join("/", strings.TrimSpace(chroot), strings.TrimSpace(o.Path))
	switch {
	case root == "/" || strings.HasPrefix(root+"/", "/zookeeper/") || strings.ContainsFunc(root, unicode.IsControl):
		err = fmt.Errorf("zkPath %q cannot hold a lock: give the group a path of its own, such as /baton/orders", o.Path)
	case o.SessionTimeout < minSessionTimeout || o.SessionTimeout > maxSessionTimeout:
		err = fmt.Errorf("zkSessionTimeout is %s, and must be between %s and %s", o.SessionTimeout, minSessionTimeout, maxSessionTimeout)
	case (o.User == "") != (o.Password == ""):
		err = errors.New("zkUser and zkPassword go together: give both or neither")
	case strings.Contains(o.User, ":"):
		err = errors.New("zkUser must not contain a colon")
	}
	return servers, root, err
}

func withPort(address string) (server string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port, err = net.SplitHostPort(address + ":" + defaultPort)
	}
	_, portErr := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), err == nil && portErr == nil && host != "" && !strings.ContainsAny(host, " ;")
}
