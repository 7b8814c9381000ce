package client_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/failover/client"
	"baton/failover/namesrv"
	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

func route(t *testing.T, options client.RouterOptions) *client.Router {
	t.Helper()
	r, err := client.NewRouter(testenv.Context(t), options)
	must(t, err)
	t.Cleanup(func() { r.Close(atOnce()) })
	return r
}

// keyOf waits until the router sends some key to the group.
func keyOf(t *testing.T, r *client.Router, group string) string {
	key := 0
	testenv.Eventually(t, "a key of "+group, func() bool { key++; return r.GroupOf(strconv.Itoa(key)) == group })
	return strconv.Itoa(key)
}

func TestAKeyWaitsForItsGroupAndOthersGoOn(t *testing.T) {
	t.Parallel()
	a, b, ctx := single(t), single(t), testenv.Context(t)
	r := route(t, client.RouterOptions{Groups: map[string]string{"a": a.STOMP, "b": b.STOMP}})
	_, err := r.Subscribe(ctx, "/queue/both.are.connected", client.SubscribeOptions{})
	must(t, err)
	for _, body := range numbers(4) {
		must(t, r.Send(ctx, "", text("/queue/turns", body)))
	}
	probe.Dial(t, a.STOMP).Subscribe("/queue/turns").Expect("1", "3")
	probe.Dial(t, b.STOMP).Subscribe("/queue/turns").Expect("0", "2")

	must(t, r.Close(ctx))
	a.Kill()
	r = route(t, client.RouterOptions{Groups: map[string]string{"a": a.STOMP, "b": b.STOMP}})
	key, sent := keyOf(t, r, "a"), make(chan error)
	go func() { sent <- r.Send(ctx, key, text("/queue/q", "waited")) }()
	for _, key := range []string{"", "", keyOf(t, r, "b")} {
		must(t, r.Send(ctx, key, text("/queue/q", "went on")))
	}
	s, err := r.Subscribe(ctx, "/queue/q", client.SubscribeOptions{})
	must(t, err)
	expect(t, s, "went on", "went on", "went on")
	select {
	case err := <-sent:
		t.Fatalf("the key did not wait: %v", err)
	default:
	}
	a.Start()
	must(t, <-sent)
	expect(t, s, "waited")
}

func TestARouterStrandsNoOutbox(t *testing.T) {
	t.Parallel()
	options := client.RouterOptions{Groups: map[string]string{"../old": testenv.Address(t)}, Options: withOutbox(t.TempDir())}
	r, ctx := route(t, options), testenv.Context(t)
	must(t, r.Send(ctx, "key", text("/queue/q", "x")))
	must(t, r.Close(ctx))
	options.Groups = map[string]string{"new": testenv.Address(t)}
	if _, err := client.NewRouter(ctx, options); err == nil || !strings.Contains(err.Error(), "not listed") {
		t.Errorf("got %v", err)
	}
}

func TestGroupsJoinDrainAndLeave(t *testing.T) {
	t.Parallel()
	server, err := namesrv.Listen(namesrv.Options{Address: testenv.Address(t), Log: hclog.NewNullLogger()})
	must(t, err)
	t.Cleanup(server.Close)
	join := func(group string) *testenv.Broker {
		return testenv.Baton(t, testenv.Config(t, "single.xml"), nil, "--namesrv", server.Address(), "--group", group).WaitMaster()
	}
	old, ctx := join("old"), testenv.Context(t)
	options := client.RouterOptions{NameServers: []string{server.Address()}, Options: withOutbox(t.TempDir())}
	r := route(t, options)
	s, err := r.Subscribe(ctx, "/queue/q", client.SubscribeOptions{})
	must(t, err)

	fresh := join("new")
	must(t, r.Send(ctx, keyOf(t, r, "new"), text("/queue/q", "joined")))
	expect(t, s, "joined")

	key := keyOf(t, r, "old")
	remotes, err := namesrv.Remotes(options.NameServers, "", nil)
	must(t, err)
	must(t, remotes[0].SetReadOnly(ctx, namesrv.DefaultCluster, "old", true))
	testenv.Eventually(t, "the key to move", func() bool { return r.GroupOf(key) == "new" })
	probe.Dial(t, old.STOMP).Send("/queue/q", "drained")
	expect(t, s, "drained")

	must(t, old.Stop())
	testenv.Eventually(t, "the group to leave", func() bool { return slices.Equal(r.Groups(), []string{"new"}) })
	must(t, r.Send(ctx, key, text("/queue/q", "moved")))
	expect(t, s, "moved")

	must(t, r.Close(ctx))
	server.Close()
	must(t, route(t, options).Send(ctx, key, text("/queue/restarted", "with no name server")))
	probe.Dial(t, fresh.STOMP).Subscribe("/queue/restarted").Expect("with no name server")
}
