package client

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"

	"baton/failover/namesrv"
)

func TestAnAddressThatPassesToAnotherGroupLeavesTheFirst(t *testing.T) {
	options := Options{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, io.EOF }}
	r := &Router{options: RouterOptions{Options: options.withDefaults()}, stop: func() {}, discovery: discovery{
		template: defaultPlan(), views: map[*namesrv.Remote][]namesrv.Group{}, known: map[string]namesrv.Group{},
	}}
	defer r.Close(t.Context())
	group := func(name string, hosts ...string) namesrv.Group {
		g := namesrv.Group{Name: name, Epoch: 1}
		for id, host := range hosts {
			g.Nodes = append(g.Nodes, namesrv.Node{ID: id, STOMP: []string{"stomp://" + host + ":1"}})
		}
		return g
	}
	r.hear(nil, []namesrv.Group{group("a", "master", "away", "reused")}, nil)
	r.hear(nil, []namesrv.Group{group("a", "master"), group("b", "reused")}, nil)
	for i, want := range [][]endpoint{{{address: "master:1"}, {address: "away:1"}}, {{address: "reused:1"}}} {
		if got := r.shards[i].client.plan.endpoints; !slices.Equal(got, want) {
			t.Errorf("group %s has %v, want %v", r.shards[i].name, got, want)
		}
	}
}
