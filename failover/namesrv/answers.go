package namesrv

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unique"
)

// Answers are put together from each group's encoded form: a route through a thousand groups would
// otherwise spend milliseconds in the JSON encoder.

// query selects groups. An empty field selects all.
type query struct {
	cluster, group string
	// destination is queue://NAME or topic://NAME.
	destination string
}

func (q query) covers(g *group) bool {
	return (q.cluster == "" || q.cluster == g.cluster) && (q.group == "" || q.group == g.name)
}

// appendClusters appends a list of Cluster.
func (r *registry) appendClusters(dst []byte, q query) []byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	dst = append(dst, '[')
	open := ""
	for _, g := range r.groups {
		switch {
		case !q.covers(g):
			continue
		case g.cluster == open:
			dst = append(dst, ',')
		default:
			if open != "" {
				dst = append(dst, "]},"...)
			}
			name, _ := json.Marshal(g.cluster)
			dst, open = append(append(append(dst, `{"name":`...), name...), `,"groups":[`...), g.cluster
		}
		dst = append(dst, g.encoded...)
	}
	if open != "" {
		dst = append(dst, "]}"...)
	}
	return append(dst, "]\n"...)
}

// appendRoutes appends a list of Route.
func (r *registry) appendRoutes(dst []byte, q query) []byte {
	name := unique.Make(q.destination)
	r.mu.RLock()
	defer r.mu.RUnlock()
	dst = append(dst, '[')
	separator := ""
	for _, g := range r.groups {
		u, has := g.destinations[name]
		if !has || !q.covers(g) {
			continue
		}
		dst = append(append(append(dst, separator...), `{"group":`...), g.encoded...)
		dst = strconv.AppendInt(append(dst, `,"readers":`...), int64(u.readers), 10)
		dst = strconv.AppendInt(append(dst, `,"writers":`...), int64(u.writers), 10)
		dst = append(dst, `,"permission":"`...)
		if !u.paused {
			dst = append(dst, 'r')
		}
		if !g.mode.ReadOnly {
			dst = append(dst, 'w')
		}
		dst, separator = append(dst, `"}`...), ","
	}
	return append(dst, "]\n"...)
}

// failoverURIs lists the nodes of the groups that have a destination, masters first. If no group
// has it, all are listed, since a broker creates a destination when it is first used. It also
// returns the clusters that they belong to.
func (r *registry) failoverURIs(q query, forReading bool, uris func(Node) []string) (list string, clusters []string) {
	name := unique.Make(q.destination)
	r.mu.RLock()
	defer r.mu.RUnlock()
	var all, having []*group
	for _, g := range r.groups {
		if q.covers(g) && (forReading || !g.mode.ReadOnly) {
			all = append(all, g)
			if _, has := g.destinations[name]; has {
				having = append(having, g)
			}
		}
	}
	if having == nil {
		having = all
	}
	var masters, slaves []string
	for _, g := range having {
		clusters = append(clusters, g.cluster)
		for _, node := range g.view.Nodes {
			if node.ID == 0 {
				masters = append(masters, uris(node)...)
			} else if !node.Stale {
				slaves = append(slaves, uris(node)...)
			}
		}
	}
	// The nodes of a pair on one host may share their ports.
	seen := map[string]bool{}
	ordered := slices.DeleteFunc(append(masters, slaves...), func(uri string) bool {
		repeated := seen[uri]
		seen[uri] = true
		return repeated
	})
	return strings.Join(ordered, ","), slices.Compact(clusters)
}

// SelectURIs returns a node's URIs with TLS, or those without. A client would pick among a mixed
// list at random, and so send in the clear now and then. With no wish, TLS wins if the node has it.
func SelectURIs(uris []string, wish *bool) []string {
	secure := func(uri string) bool {
		scheme, _, _ := strings.Cut(uri, ":")
		return strings.HasSuffix(scheme, "ssl")
	}
	wanted := slices.ContainsFunc(uris, secure)
	if wish != nil {
		wanted = *wish
	}
	return slices.DeleteFunc(slices.Clone(uris), func(uri string) bool { return secure(uri) != wanted })
}
