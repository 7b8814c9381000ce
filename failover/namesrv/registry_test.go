package namesrv

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// script feeds a registry with the reports of one group's nodes, under a clock of its own.
type script struct {
	*testing.T
	registry
	now     time.Time
	members map[string]*member
}

func newScript(t *testing.T) *script {
	return &script{T: t, now: time.Unix(1e9, 0), members: map[string]*member{}}
}

func (s *script) says(name string, master bool, epoch uint64) {
	s.Helper()
	if s.members[name] == nil {
		s.members[name] = &member{}
	}
	r := report{Instance: name, DataVersion: 1, Registration: Registration{
		Cluster: "c", Group: "g", Master: master, Node: Node{Name: name, Epoch: epoch}, Destinations: []Destination{},
	}}
	if err := s.register(s.members[name], &r, s.now); err != nil {
		s.Fatal(err)
	}
}

func (s *script) leaves(name string) {
	s.evict(s.members[name], s.now)
	delete(s.members, name)
}

func (s *script) expect(want string) {
	s.Helper()
	var got []string
	for _, g := range s.groups {
		got = append(got, describe(g.view))
	}
	if strings.Join(got, ";") != want {
		s.Fatalf("got %q, want %q", got, want)
	}
}

// describe lists each node's id and name, with a ? if it is stale.
func describe(g Group) string {
	text := fmt.Sprint("epoch ", g.Epoch)
	for _, node := range g.Nodes {
		if text += fmt.Sprintf(" %d:%s", node.ID, node.Name); node.Stale {
			text += "?"
		}
	}
	return text
}

func TestAStaleMasterNeverDisplacesANewerEpoch(t *testing.T) {
	s := newScript(t)
	s.says("a", true, 1)
	s.says("b", false, 0)
	s.expect("epoch 1 0:a 1:b")
	s.says("b", true, 2)
	for range 100 {
		s.now = s.now.Add(Interval)
		s.says("a", true, 1)
		s.expect("epoch 2 0:b 1:a?")
		s.says("b", true, 2)
	}
	s.leaves("b")
	s.says("a", true, 1)
	s.expect("epoch 2 1:a?")
	s.says("a", true, 3)
	s.expect("epoch 3 0:a")
}

func TestAGroupCanStartAnew(t *testing.T) {
	s := newScript(t)
	s.says("first", true, 5)
	s.says("rival", true, 5)
	s.expect("epoch 5 0:first 1:rival?")
	s.leaves("first")
	s.says("rival", true, 5) // as a broker with no store does when it restarts
	s.expect("epoch 5 0:rival")
	s.leaves("rival")
	s.now = s.now.Add(Expiry + time.Second)
	s.says("rebuilt", true, 1)
	s.expect("epoch 1 0:rebuilt")
}

func TestAGroupWithoutNodesIsForgottenLater(t *testing.T) {
	s := newScript(t)
	s.says("a", true, 1)
	s.leaves("a")
	s.forget(s.now.Add(Expiry))
	s.expect("epoch 1")
	s.forget(s.now.Add(Expiry + time.Second))
	s.expect("")
}

func TestTheEndOfAReplacedConnectionEvictsNobody(t *testing.T) {
	s := newScript(t)
	s.says("a", true, 1)
	old := s.members["a"]
	delete(s.members, "a")
	s.says("a", true, 1)
	s.evict(old, s.now)
	s.expect("epoch 1 0:a")
}

func TestMergeTakesTheNewestOfEach(t *testing.T) {
	node := func(id int, name string) Node { return Node{ID: id, Name: name, STOMP: []string{name}} }
	behind := Group{Name: "g", Epoch: 1, ReadOnly: true, Decided: 9, Nodes: []Node{node(0, "a"), node(1, "b"), node(2, "c")}}
	ahead := Group{Name: "g", Epoch: 2, Decided: 8, Nodes: []Node{node(0, "b")}}
	for _, lists := range [][]Group{{behind, ahead}, {ahead, behind, {Name: "g"}}} {
		if got := Merge(lists); len(got) != 1 || !got[0].ReadOnly || describe(got[0]) != "epoch 2 0:b 1:a 2:c" {
			t.Errorf("got %+v", got)
		}
	}
}
