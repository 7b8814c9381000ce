package zookeeper

import (
	"crypto/rand"
	"errors"
	"io"
	"log"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"baton/failover/drill/proxy"
	"baton/internal/testenv"
	"baton/lock"
	"baton/lock/locktest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// groupAt returns the options of a fresh group. Its sessions outlast the tests' patience,
// so nothing passes by timing out.
func groupAt(address string) Options {
	options := DefaultOptions()
	options.Address, options.Path, options.SessionTimeout = address, "/test/"+rand.Text(), time.Minute
	return options
}

func newLocker(t *testing.T, options Options) *Locker {
	locker, err := New(options)
	must(t, err)
	return locker
}

// client is an operator's connection, without a password.
func client(t *testing.T, address string) *zk.Conn {
	conn, _, err := zk.Connect(strings.Split(address, ","), time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestContract(t *testing.T) {
	t.Parallel()
	locktest.Run(t, func(t *testing.T) locktest.Group {
		options := groupAt(testenv.SharedZooKeeper(t))
		return locktest.Group{
			NewLocker: func() lock.Locker { return newLocker(t, options) },
			Break:     func() { must(t, client(t, options.Address).Delete(options.Path+"/master", -1)) },
		}
	})
}

func TestPasswordKeepsStrangersOut(t *testing.T) {
	t.Parallel()
	open := groupAt(testenv.SharedZooKeeper(t))
	must(t, newLocker(t, open).Swap(t.Context(), 0, []byte("made before there was a password")))
	secured, wrong := open, open
	secured.User, secured.Password = "baton", "right"
	wrong.User, wrong.Password = "baton", "mistyped"
	master := locktest.Start(t, newLocker(t, secured)).Wins(t)

	operator := client(t, open.Address)
	for _, node := range []string{"", "/master", "/epoch", "/record"} {
		if _, _, err := operator.Get(open.Path + node); !errors.Is(err, zk.ErrNoAuth) {
			t.Errorf("reading %q without the password = %v", node, err)
		}
	}
	if err := operator.Delete(open.Path+"/master", -1); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("deleting the lock without the password = %v", err)
	}
	for _, options := range []Options{open, wrong} {
		err := locktest.Start(t, newLocker(t, options)).Fails(t)
		if !errors.Is(err, lock.ErrRefused) || !strings.Contains(err.Error(), "zkPassword") || strings.Contains(err.Error(), "mistyped") {
			t.Errorf("Acquire with password %q = %v", options.Password, err)
		}
	}
	slave := locktest.Start(t, newLocker(t, secured))
	must(t, master.Release())
	slave.Wins(t)
}

func TestFailIfLocked(t *testing.T) {
	options := groupAt(testenv.SharedZooKeeper(t))
	options.FailIfLocked = true
	locktest.Start(t, newLocker(t, options)).Wins(t)
	if err := locktest.Start(t, newLocker(t, options)).Fails(t); !errors.Is(err, lock.ErrLocked) {
		t.Fatalf("Acquire = %v, want ErrLocked", err)
	}
}

func TestDeadlineFollowsTheGrantedTimeout(t *testing.T) {
	options := groupAt(testenv.SharedZooKeeper(t))
	options.SessionTimeout = time.Hour
	master := locktest.Start(t, newLocker(t, options)).Wins(t).(*term)
	if got := master.session.timeout(); got != time.Minute {
		t.Fatalf("the term counts on %s, but the server's maxSessionTimeout is a minute", got)
	}
}

func TestDeadServerInTheListIsPassedOver(t *testing.T) {
	options := groupAt(testenv.Address(t) + " , " + testenv.SharedZooKeeper(t) + "/chroot")
	locktest.Start(t, newLocker(t, options)).Wins(t)
	exists, _, err := client(t, testenv.SharedZooKeeper(t)).Exists("/chroot" + options.Path + "/master")
	if !exists {
		t.Fatalf("there is no lock beneath the chroot: %v", err)
	}
}

func TestSlowServerIsReached(t *testing.T) {
	t.Parallel()
	options := groupAt(testenv.SharedZooKeeper(t))
	must(t, locktest.Start(t, newLocker(t, options)).Wins(t).Release())
	slow, err := proxy.Listen(testenv.Address(t), options.Address)
	must(t, err)
	t.Cleanup(slow.Close)
	slow.Delay(550 * time.Millisecond) // The client library's own patience is a second.
	options.Address = slow.Address()
	locktest.Start(t, newLocker(t, options)).Wins(t)
}

func TestOptions(t *testing.T) {
	options := DefaultOptions()
	options.Address, options.Path = "a, b:2182,[::1]/apps/", "orders/"
	servers, root, err := options.resolve()
	if err != nil || root != "/apps/orders" || !slices.Equal(servers, []string{"a:2181", "b:2182", "[::1]:2181"}) {
		t.Errorf("resolve = %q, %q, %v", servers, root, err)
	}
	for attribute, spoil := range map[string]func(*Options){
		"zkAddress":        func(o *Options) { o.Address = "a:1;b:2" },
		"commas":           func(o *Options) { o.Address = "" },
		"host:port":        func(o *Options) { o.Address = "tcp://a:2181" },
		"zkPath":           func(o *Options) { o.Path = "/" },
		"zkSessionTimeout": func(o *Options) { o.SessionTimeout = 4 * time.Millisecond },
		"zkPassword":       func(o *Options) { o.User = "baton" },
	} {
		options := DefaultOptions()
		spoil(&options)
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), attribute) {
			t.Errorf("New = %v, want an error about %s", err, attribute)
		}
	}
}
