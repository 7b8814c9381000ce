package replicated

import (
	"reflect"
	"testing"
	"time"

	"baton/persistence/kahadb/journal"
)

var nodeA, nodeB, nodeC = member{ID: "a", Address: "a:1"}, member{ID: "b", Address: "b:1"}, member{ID: "c", Address: "c:1"}

func TestCourse(t *testing.T) {
	group := record{Cluster: "ours", Epoch: 5, Master: nodeA, InSync: []member{nodeA, nodeB}}
	alone := record{Cluster: "ours", Epoch: 5, InSync: []member{nodeB}}
	for name, test := range map[string]struct {
		group record
		node  standing
		want  course
	}{
		"an empty node founds":                   {record{}, standing{member: nodeA, empty: true}, found},
		"a plain KahaDB directory founds":        {record{}, standing{member: nodeA}, found},
		"a member does not refound a lost group": {record{}, standing{member: nodeA, cluster: "ours", epoch: 5}, freeze},
		"nor does an empty node beside it":       {frozen(standing{cluster: "ours", epoch: 5}), standing{member: nodeC, empty: true}, follow},
		"a record from a backup is not believed": {group, standing{member: nodeB, cluster: "ours", epoch: 6}, freeze},
		"in sync":                                {group, standing{member: nodeB, cluster: "ours", epoch: 4}, compete},
		"not in sync":                            {group, standing{member: nodeC, cluster: "ours", epoch: 5}, follow},
		"empty, from another group":              {group, standing{member: nodeC, cluster: "theirs", epoch: 9, empty: true}, follow},
		"data from another group":                {group, standing{member: nodeB, cluster: "theirs"}, refuse},
		"data from no group":                     {group, standing{member: nodeC}, refuse},
		"a founder that crashed early":           {founded("ours", nodeC), standing{member: nodeC}, compete},
		"damaged, with a better copy elsewhere":  {group, standing{member: nodeB, cluster: "ours", damaged: true}, follow},
		"damaged, but the only copy":             {alone, standing{member: nodeB, cluster: "ours", damaged: true}, compete},
	} {
		if got := test.group.courseFor(test.node); got != test.want {
			t.Errorf("%s: course %d, want %d", name, got, test.want)
		}
	}
}

func TestWinningDropsAndFencesTheOldMaster(t *testing.T) {
	old := record{Cluster: "ours", Epoch: 5, Master: nodeA, InSync: []member{nodeA, nodeB, nodeC}}
	won, ok := old.wonBy(standing{member: nodeB, cluster: "ours"}, 17, time.Second)
	want := record{Cluster: "ours", Epoch: 6, Master: nodeB, LockEpoch: 17, MaxLag: time.Second, InSync: []member{nodeB, nodeC}}
	if !ok || !reflect.DeepEqual(won, want) {
		t.Fatalf("wonBy = %+v, %v", won, ok)
	}
	if won.sameTerm(old) {
		t.Error("the old master can still shrink the set")
	}
	if _, ok := won.wonBy(standing{member: nodeA, cluster: "ours"}, 18, 0); ok {
		t.Error("the old master can win before it has caught up")
	}
	if won.evictable() || !old.evictable() {
		t.Error("only a synchronous master may be evicted on a hint")
	}
}

func TestSharedHistory(t *testing.T) {
	at := func(file, offset uint32) journal.Position { return journal.Position{File: file, Offset: offset} }
	first, second, third := era{1, at(0, 0)}, era{2, at(3, 500)}, era{3, at(3, 800)}
	for name, test := range map[string]struct {
		slave, master history
		end, want     journal.Position
	}{
		"behind the same master":           {history{first}, history{first}, at(2, 10), at(2, 10)},
		"behind the next master":           {history{first}, history{first, second}, at(3, 400), at(3, 400)},
		"ahead of the next master":         {history{first}, history{first, second}, at(4, 90), at(3, 500)},
		"led a term that nobody saw":       {history{first, second}, history{first, third}, at(4, 90), at(3, 500)},
		"had more before its unseen term":  {history{first, third}, history{first, {4, at(3, 500)}}, at(4, 90), at(3, 500)},
		"the same epoch of another record": {history{first, {2, at(3, 100)}}, history{first, second}, at(4, 90), at(3, 100)},
		"nothing in common":                {history{first}, history{second, third}, at(2, 10), at(0, 0)},
	} {
		if got := test.slave.sharedWith(test.master, test.end); got != test.want {
			t.Errorf("%s: shared up to %s, want %s", name, got, test.want)
		}
	}
	var long history
	for epoch := range uint64(2 * maxHistory) {
		long = long.begin(epoch, at(0, 0))
	}
	if len(long) != maxHistory || long.epoch() != 2*maxHistory-1 {
		t.Errorf("a long history has %d eras, up to %d", len(long), long.epoch())
	}
}
