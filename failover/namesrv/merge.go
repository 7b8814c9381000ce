package namesrv

import (
	"maps"
	"slices"
)

// Merge takes the groups of one cluster as several name servers list them, and returns the best
// that any knows of each, sorted by name.
func Merge(groups []Group) (merged []Group) {
	best := map[string]Group{}
	for _, g := range groups {
		other := best[g.Name]
		if other.Decided > g.Decided {
			g.ReadOnly, g.Decided = other.ReadOnly, other.Decided
		}
		if other.Epoch > g.Epoch || other.Epoch == g.Epoch && other.HasMaster() {
			g.Epoch, g.Nodes, other.Nodes = other.Epoch, other.Nodes, g.Nodes
		}
		best[g.Name] = g.Including(other.Nodes)
	}
	for _, name := range slices.Sorted(maps.Keys(best)) {
		merged = append(merged, best[name])
	}
	return merged
}

// Including returns the group with, as further slaves, those nodes whose addresses it lacks.
func (g Group) Including(nodes []Node) Group {
	g.Nodes = slices.Clone(g.Nodes)
	for _, node := range nodes {
		if !slices.ContainsFunc(g.Nodes, func(n Node) bool { return slices.Equal(n.STOMP, node.STOMP) && slices.Equal(n.OpenWire, node.OpenWire) }) {
			if node.ID = 1; len(g.Nodes) > 0 {
				node.ID = g.Nodes[len(g.Nodes)-1].ID + 1
			}
			g.Nodes = append(g.Nodes, node)
		}
	}
	return g
}
