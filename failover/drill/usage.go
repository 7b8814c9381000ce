package drill

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// resource is something that a soak expects to level off.
type resource struct {
	name string
	// metric is its name at /metrics. The disk has none.
	metric string
	// slack is how much it may grow, beyond a quarter, before that counts.
	slack float64
	bytes bool
}

var resources = []resource{
	{"memory", "process_resident_memory_bytes", 32 << 20, true},
	{"goroutines", "go_goroutines", 30, false},
	{"descriptors", "process_open_fds", 20, false},
	{"disk", "", 32 << 20, true},
}

// usage is how much of each resource the whole group uses at one time. A sum over the nodes does
// not depend on which of them is master.
type usage map[string]float64

func (d *drill) measure(ctx context.Context) (usage, error) {
	used := usage{"disk": d.diskUsage()}
	for _, n := range d.nodes {
		var page []byte
		err := d.await(ctx, "the metrics of "+n.name, func() bool {
			var err error
			page, err = n.metrics(ctx)
			return err == nil
		})
		if err == nil {
			err = used.add(string(page))
		}
		if err != nil {
			return nil, err
		}
	}
	return used, nil
}

// add takes one node's share from its metrics.
func (u usage) add(metrics string) error {
	for _, r := range resources {
		if r.metric == "" {
			continue
		}
		_, rest, _ := strings.Cut(metrics, "\n"+r.metric+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("a node's metrics lack %s", r.metric)
		}
		u[r.name] += value
	}
	return nil
}

// diskUsage counts all files but the nodes' logs and the database's write-ahead log.
func (g *group) diskUsage() (bytes float64) {
	roots := []string{g.shared()}
	for _, n := range g.nodes {
		roots = append(roots, n.directory)
	}
	if g.database != nil {
		roots = append(roots, g.database.Tables())
	}
	for _, root := range roots {
		// Files come and go meanwhile, so errors are passed over.
		_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil //nolint:nilerr // See above.
			}
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
			return nil
		})
	}
	return bytes
}

// Level is the median use of a resource by the whole group in the middle and last thirds of a soak.
type Level struct {
	Resource string  `json:"resource"`
	Middle   float64 `json:"middle"`
	Last     float64 `json:"last"`
	// Limit is the most that Last may be.
	Limit float64 `json:"limit"`
}

// Grows reports whether the resource has failed to level off.
func (l Level) Grows() bool { return l.Last > l.Limit }

func levels(middle, last []usage) (all []Level) {
	for _, r := range resources {
		median := func(samples []usage) float64 {
			var values []float64
			for _, sample := range samples {
				values = append(values, sample[r.name])
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		all = append(all, Level{Resource: r.name, Middle: median(middle), Last: median(last), Limit: median(middle)*5/4 + r.slack})
	}
	return all
}

func (r *Report) writeLevels(text *strings.Builder) {
	if r.Levels == nil {
		return
	}
	fmt.Fprintf(text, "Short-lived connections: %s\n", humanize.Comma(r.Visits))
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\nall nodes\tmiddle third\tlast third\tlimit\t\t\n")
	for i, level := range r.Levels {
		fmt.Fprintf(table, "%s\t", level.Resource)
		for _, value := range []float64{level.Middle, level.Last, level.Limit} {
			if resources[i].bytes {
				fmt.Fprintf(table, "%s\t", humanize.IBytes(uint64(value)))
			} else {
				fmt.Fprintf(table, "%.0f\t", value)
			}
		}
		fmt.Fprintf(table, "%s\t\n", map[bool]string{false: "level", true: "GROWS"}[level.Grows()])
	}
	table.Flush()
}
