package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"baton/failover/namesrv"
)

const (
	// stragglers is how long a new router that knows some groups waits for the other name servers,
	// in case the first has only just started.
	stragglers = 500 * time.Millisecond
	// turnPatience is how long a message without a key waits for one group.
	turnPatience = 100 * time.Millisecond
	// spareNodes is how many nodes of a group are kept that name servers no longer list: one may come
	// back, and be the master, while no name server is up.
	spareNodes = 8
	// groupsName is the file in an outbox's directory that lets a router start without name servers.
	groupsName = "groups.json"
)

// discovery is the part of a Router that follows name servers.
//
// A router never forgets a group that takes sends. Name servers cannot tell one that is down from
// one that is gone for good, and moving its keys would break their order. A group leaves once an
// operator has made it read-only and no name server lists a node of it.
type discovery struct {
	template plan
	// views holds each name server's latest list, and failures why there is none.
	views    map[*namesrv.Remote][]namesrv.Group
	failures map[*namesrv.Remote]error
	known    map[string]namesrv.Group
	saved    []byte
}

func (r *Router) discover(ctx, background context.Context) error {
	remotes, err := namesrv.Remotes(r.options.NameServers, "", r.options.TLS)
	if err != nil {
		return err
	}
	r.discovery = discovery{
		template: defaultPlan(), views: map[*namesrv.Remote][]namesrv.Group{}, failures: map[*namesrv.Remote]error{},
		known: map[string]namesrv.Group{},
	}
	if err := r.template.setOptions(r.options.Failover); err != nil {
		return err
	}
	r.template.randomize = false // the master is listed first
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.loadGroups(); err != nil {
		return err
	}
	cluster := cmp.Or(r.options.Cluster, namesrv.DefaultCluster)
	for _, remote := range remotes {
		r.running.Go(func() {
			remote.Watch(background, cluster, func(groups []namesrv.Group, err error) { r.hear(remote, groups, err) })
		})
	}
	if err := r.changed.Await(ctx, &r.mu, func() bool { return len(r.shards) > 0 }); err != nil {
		return errors.Join(append([]error{fmt.Errorf("no name server knows a group of the cluster %q: %w", cluster, err)}, slices.Collect(maps.Values(r.failures))...)...)
	}
	ctx, cancel := context.WithTimeout(ctx, stragglers)
	defer cancel()
	_ = r.changed.Await(ctx, &r.mu, func() bool { return len(r.views)+len(r.failures) >= len(remotes) })
	return nil
}

func (r *Router) hear(remote *namesrv.Remote, groups []namesrv.Group, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.changed.Notify()
	if err != nil {
		if r.failures[remote] == nil {
			r.options.Log.Warn("cannot reach a name server; the known groups stay", "cause", err)
		}
		delete(r.views, remote)
		r.failures[remote] = err
		return
	}
	delete(r.failures, remote)
	r.views[remote] = groups
	lists := slices.Concat(slices.Collect(maps.Values(r.views))...)
	r.forgetListed(lists)
	for name := range r.known {
		lists = append(lists, namesrv.Group{Name: name}) // so that one which nobody lists is seen to be gone
	}
	for _, g := range namesrv.Merge(lists) {
		if err := r.follow(g); err != nil {
			r.options.Log.Error("cannot use a group", "group", g.Name, "cause", err)
			r.failures[remote] = err
		}
	}
	if err := r.saveGroups(); err != nil {
		r.options.Log.Error("cannot save the list of groups", "cause", err)
	}
}

// forgetListed drops the remembered nodes whose addresses are listed, which follow puts back in the
// group that has them now. A spare address that has passed to another group would lead keys there.
func (r *Router) forgetListed(groups []namesrv.Group) {
	listed := map[string]bool{}
	for _, g := range groups {
		for _, node := range g.Nodes {
			for _, uri := range node.STOMP {
				listed[uri] = true
			}
		}
	}
	for name, g := range r.known {
		g.Nodes = slices.DeleteFunc(g.Nodes, func(node namesrv.Node) bool {
			return slices.ContainsFunc(node.STOMP, func(uri string) bool { return listed[uri] })
		})
		r.known[name] = g
	}
}

// follow applies news of a group. The caller holds r.mu.
func (r *Router) follow(g namesrv.Group) error {
	old, known := r.known[g.Name]
	if old.Decided > g.Decided {
		g.ReadOnly, g.Decided = old.ReadOnly, old.Decided
	}
	gone, newMaster := len(g.Nodes) == 0, g.HasMaster() && g.Epoch > old.Epoch
	if !known && (g.Epoch == 0 || gone && g.ReadOnly) {
		return nil // a slave that was given another --group than its master must not attract keys
	}
	most := len(g.Nodes) + spareNodes
	g = g.Including(old.Nodes)
	g.Epoch, g.Nodes = max(g.Epoch, old.Epoch), g.Nodes[:min(len(g.Nodes), most)]
	p := r.template
	var err error
	if p.endpoints, err = r.endpointsOf(g); err != nil {
		return err
	}
	var s *shard
	if known {
		s = r.shards[slices.IndexFunc(r.shards, func(s *shard) bool { return s.name == g.Name })]
		s.client.redirect(p.endpoints, newMaster)
	} else if s, err = r.add(g.Name, p); err != nil {
		return err
	}
	s.readOnly, r.known[g.Name] = g.ReadOnly, g
	if gone && g.ReadOnly && s.client.retire() {
		delete(r.known, g.Name)
		r.shards = slices.DeleteFunc(r.shards, func(other *shard) bool { return other == s })
		s.client.halt()
	}
	return nil
}

func (r *Router) endpointsOf(g namesrv.Group) (endpoints []endpoint, err error) {
	var wish *bool
	if r.options.TLS != nil {
		wish = new(true) // a name server must not be able to turn TLS off
	}
	for _, node := range g.Nodes {
		for _, uri := range namesrv.SelectURIs(node.STOMP, wish) {
			e, err := parseEndpoint(uri)
			if err != nil {
				return nil, err
			}
			if !slices.Contains(endpoints, e) {
				endpoints = append(endpoints, e)
			}
		}
	}
	if endpoints == nil && g.HasMaster() {
		return nil, errors.New("it has no STOMP listener, or none with TLS although Options.TLS is set")
	}
	return endpoints, nil
}

// retire ends a client that has no connection and nothing left to send, and reports whether it has.
func (c *Client) retire() bool {
	c.mu.Lock()
	idle := c.link == nil && len(c.sends) == 0 && (c.outbox == nil || c.outbox.sealIfEmpty())
	if idle {
		c.err = errRetired
	}
	c.mu.Unlock()
	return idle
}

func (r *Router) loadGroups() error {
	if r.options.Outbox.Directory == "" {
		return nil
	}
	path := filepath.Join(r.options.Outbox.Directory, groupsName)
	var groups []namesrv.Group
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(data, &groups)
	}
	for _, g := range groups {
		err = errors.Join(err, r.follow(g))
	}
	if err != nil {
		return fmt.Errorf("starting from %s: %w", path, err)
	}
	return nil
}

func (r *Router) saveGroups() error {
	if r.options.Outbox.Directory == "" || len(r.known) == 0 {
		return nil
	}
	groups := slices.SortedFunc(maps.Values(r.known), func(a, b namesrv.Group) int { return cmp.Compare(a.Name, b.Name) })
	data, err := json.Marshal(groups)
	if err != nil || slices.Equal(data, r.saved) {
		return err
	}
	if err = renameio.WriteFile(filepath.Join(r.options.Outbox.Directory, groupsName), data, 0o600); err == nil {
		r.saved = data
	}
	return err
}
