package zookeeper

import (
	"testing"
	"time"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/lock/locktest"
)

// TestEnsemble faults three servers in turn. Its steps share them, since they are slow to start.
func TestEnsemble(t *testing.T) {
	t.Parallel()
	ensemble := testenv.ZooKeeper(t, 3)

	t.Run("the term and the record outlive the leader", func(t *testing.T) {
		options := groupAt(ensemble.Address())
		locker := newLocker(t, options)
		master := locktest.Start(t, locker).Wins(t)
		slave := locktest.Start(t, newLocker(t, options))
		must(t, locker.Swap(t.Context(), 0, []byte("kept")))
		leader := leaderOf(t, ensemble)
		leader.Kill()
		testenv.Eventually(t, "the record to be readable", func() bool {
			record, _, err := locker.Load(t.Context())
			return err == nil && string(record) == "kept"
		})
		must(t, leader.Start(testenv.Context(t)))
		slave.Waits(t)
		must(t, master.Check())
		testenv.Eventually(t, "the master to reconnect", func() bool {
			_, err := master.(*term).confirm(nil)
			return err == nil
		})
		must(t, master.Release())
		slave.Wins(t)
	})

	t.Run("a master that hears nothing steps down by itself", func(t *testing.T) {
		options := groupAt(ensemble.Servers[0].Address)
		options.SessionTimeout = 2 * time.Second
		master := locktest.Start(t, newLocker(t, options)).Wins(t)
		ensemble.Servers[0].Freeze()
		defer ensemble.Servers[0].Resume()
		locktest.Ends(t, master)
	})

	t.Run("a master is back after the loss of all servers", func(t *testing.T) {
		options := groupAt(ensemble.Address())
		locker := newLocker(t, options)
		first := locktest.Start(t, locker).Wins(t)
		ensemble.Kill()
		must(t, first.Release()) // Its node stays, with a session that lasts another minute.
		again := locktest.Start(t, locker)
		again.Waits(t)
		must(t, ensemble.Start(testenv.Context(t)))
		if second := again.Wins(t); second.Epoch() <= first.Epoch() {
			t.Fatalf("epoch %d follows epoch %d", second.Epoch(), first.Epoch())
		}
	})
}

func leaderOf(t *testing.T, ensemble *peer.ZooKeeper) (leader *peer.ZooKeeperServer) {
	testenv.Eventually(t, "a leader", func() bool {
		for _, server := range ensemble.Servers {
			if server.Mode() == "leader" {
				leader = server
			}
		}
		return leader != nil
	})
	return leader
}
