package admin

import (
	"bufio"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/protocol/message"
)

// What jmx_exporter's rules for ActiveMQ have a name for keeps that name, so that dashboards and alerts
// carry over. The rest starts with baton_.

const (
	gauge   = "gauge"
	counter = "counter"
	// untyped is for ActiveMQ's names, which break Prometheus's conventions for the other types.
	untyped = "untyped"
)

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	n, e := s.snapshot(), &exposition{out: bufio.NewWriterSize(w, 64<<10)}
	defer e.out.Flush()
	processMetrics(e)
	n.groupMetrics(e)
	if n.broker != nil {
		n.brokerMetrics(e)
		n.destinationMetrics(e, message.Queue, "activemq_queue_")
		n.destinationMetrics(e, message.Topic, "activemq_topic_")
		n.linkMetrics(e)
	}
}

var processStart = time.Now()

func processMetrics(e *exposition) {
	e.single("process_start_time_seconds", gauge, "When the process started.", float64(processStart.Unix()))
	e.single("go_goroutines", gauge, "Goroutines.", float64(runtime.NumGoroutine()))
	var used syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &used) == nil {
		e.single("process_cpu_seconds_total", counter, "Processor time used.", time.Duration(used.Utime.Nano()+used.Stime.Nano()).Seconds())
	}
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.single("process_open_fds", gauge, "Open files and sockets.", float64(len(open)))
	}
	var size, resident int
	pages, _ := os.ReadFile("/proc/self/statm") // Only Linux has it.
	if _, err := fmt.Sscan(string(pages), &size, &resident); err == nil {
		e.single("process_resident_memory_bytes", gauge, "Memory in use.", float64(resident*os.Getpagesize()))
	}
}

func (n *snapshot) groupMetrics(e *exposition) {
	e.family("baton_info", gauge, "The node's name and Baton's version.")
	e.whole(labelled("broker", n.Name, "version", n.Version), 1)
	e.single("baton_master", gauge, "1 on a serving master, and 0 on a slave.", float64(flag(n.Role == api.Master)))
	e.single("baton_epoch", gauge, "The number of the node's latest term.", float64(n.Epoch))
	e.single("baton_role_start_time_seconds", gauge, "When the node took its role.", float64(n.Since.Unix()))
	var ready int64
	for _, m := range n.Members {
		ready += flag(m.Ready)
	}
	e.single("baton_ready_slaves", gauge, "Baton slaves of the group that could take over now.", float64(ready))
	if n.Replication == nil {
		return
	}
	e.single("baton_replication_in_sync", gauge, "1 if this node holds every confirmed message.", float64(flag(n.Replication.InSync)))
	if n.Role != api.Master {
		return
	}
	slaves := slices.DeleteFunc(slices.Clone(n.Replication.Members), func(r api.Replica) bool { return r.Master })
	labels := func(r *api.Replica) string { return labelled("replica", r.Name, "address", r.Address) }
	each(e, "baton_replica_in_sync", gauge, "1 if the slave is connected and in sync.", slaves, labels,
		func(r *api.Replica) float64 { return float64(flag(r.InSync && r.Connected)) })
	each(e, "baton_replica_lag_bytes", gauge, "Journal bytes that the slave lacks.", slaves, labels,
		func(r *api.Replica) float64 { return float64(r.LagBytes) })
	each(e, "baton_replica_lag_seconds", gauge, "Age of the oldest write that the slave lacks.", slaves, labels,
		func(r *api.Replica) float64 { return float64(r.LagMillis) / 1000 })
}

func (n *snapshot) brokerMetrics(e *exposition) {
	e.single("activemq_connections", gauge, "Connected clients.", float64(n.Totals.Connections))
	for _, total := range n.totals() {
		e.single("activemq_"+strings.ToLower(total.name)+"_total", untyped, total.help, float64(total.value))
	}
	e.single("baton_blocked_connections", gauge, "Connections whose sends a limit holds back.", float64(n.Totals.Blocked))
	e.single("baton_slow_consumers", gauge, "Consumers that do not keep up.", float64(n.Totals.Slow))
	e.single("baton_scheduled_messages", gauge, "Messages that wait for their time.", float64(n.Totals.Scheduled))

	usages, labels := n.usages(), func(u *namedUsage) string { return labelled("resource", u.name) }
	for _, u := range usages {
		e.single("activemq_"+u.name+"_usage_ratio", gauge, "Share of the "+u.name+" limit in use.", u.Ratio())
	}
	each(e, "baton_usage_bytes", gauge, "Use of memory, the store and temporary files.", usages, labels, func(u *namedUsage) float64 { return float64(u.Used) })
	each(e, "baton_limit_bytes", gauge, "The limit on that use; 0 is none.", usages, labels, func(u *namedUsage) float64 { return float64(u.Limit) })

	const name = "baton_sync_duration_seconds"
	syncs := n.broker.SyncLatency()
	e.family(name, "histogram", "Time until a change is durable, replication included.")
	for _, bound := range slices.Sorted(maps.Keys(syncs.Within)) {
		e.whole("_bucket"+labelled("le", strconv.FormatFloat(bound, 'g', -1, 64)), int64(syncs.Within[bound]))
	}
	e.whole(`_bucket{le="+Inf"}`, int64(syncs.Count))
	e.fraction("_sum", syncs.Seconds)
	e.whole("_count", int64(syncs.Count))
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// destinationMetrics leaves out advisory topics and temporary destinations, whose names have no end.
func (n *snapshot) destinationMetrics(e *exposition, kind message.DestinationKind, prefix string) {
	var list []*destinationStatus
	var labels []string
	for i := range n.destinations {
		if d := &n.destinations[i]; d.Name.Kind == kind && !d.Name.IsAdvisory() {
			list, labels = append(list, d), append(labels, labelled("destination", d.Name.Name))
		}
	}
	if len(list) == 0 {
		return
	}
	for _, f := range figures {
		e.family(prefix+strings.ToLower(wordStart.ReplaceAllString(f.attribute, "_$0")), untyped, f.help)
		for i, d := range list {
			e.whole(labels[i], f.of(d))
		}
	}
	if kind == message.Queue {
		e.family(prefix+"paused", untyped, "1 if an operator has paused delivery.")
		for i, d := range list {
			e.whole(labels[i], flag(d.Paused))
		}
	}
}

// linkMetrics covers durable subscriptions and bridges.
func (n *snapshot) linkMetrics(e *exposition) {
	type durable = broker.DurableStatus
	durables, subscription := n.broker.Durables(), func(d *durable) string {
		return labelled("destination", d.Destination.Name, "client_id", d.Key.ClientID, "subscription", d.Key.Name)
	}
	each(e, "baton_subscription_messages", gauge, "The backlog of a durable subscription.", durables, subscription,
		func(d *durable) float64 { return float64(d.Size()) })
	each(e, "baton_subscription_online", gauge, "1 if a durable subscription has a consumer.", durables, subscription,
		func(d *durable) float64 { return float64(flag(d.Connection != "")) })

	bridge := func(b *api.Bridge) string { return labelled("bridge", b.Name, "remote", b.Remote) }
	each(e, "baton_bridge_connected", gauge, "1 if the bridge is up.", n.bridges, bridge,
		func(b *api.Bridge) float64 { return float64(flag(b.Connected)) })
	each(e, "baton_bridge_forwarded_total", counter, "Messages that the bridge has forwarded in this term.", n.bridges, bridge,
		func(b *api.Bridge) float64 { return float64(b.Forwarded) })
	each(e, "baton_bridge_received_total", counter, "Messages that have come over the bridge in this term.", n.bridges, bridge,
		func(b *api.Bridge) float64 { return float64(b.Received) })
	each(e, "baton_bridge_stranded_messages", gauge, "Messages that have no consumer here, and that the bridge may not carry.", n.bridges, bridge,
		func(b *api.Bridge) float64 { return float64(stranded(b)) })
}
