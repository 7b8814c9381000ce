package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"baton/broker/admin/api"
)

type statusCommand struct {
	Destinations string `arg:"" optional:"" help:"Show only this destination, or those that match a wildcard such as 'orders.>'."`
	nodes
	Limit uint `default:"20" help:"How many destinations to show, the fullest first."`
	JSON  bool `help:"Print the status as JSON."`
}

func (c *statusCommand) Run(ctx context.Context) error {
	s, err := c.look(ctx)
	if err != nil {
		return err
	}
	var page api.Page[api.Destination]
	if s.Role == api.Master && c.Limit > 0 {
		query := url.Values{"sort": {"size"}, "limit": {strconv.FormatUint(uint64(c.Limit), 10)}, "destination": {c.Destinations}}
		if err := s.Get(ctx, "/api/destinations", query, &page); err != nil {
			return err
		}
	}
	if c.JSON {
		err = printJSON(struct {
			api.Status
			Destinations []api.Destination `json:"destinations"`
		}{s.Status, page.Items})
	} else {
		err = cmp.Or(printGroup(s.Status), printDestinations(page))
	}
	if _, known := masterIn(s.Status); err == nil && !known {
		return errNoMaster
	}
	return err
}

func printGroup(s api.Status) error {
	rows := newTable("NODE", "ROLE", "EPOCH", "FOR", "ADMIN", "STATE")
	for _, m := range s.Members {
		state := "serving"
		if m.Ready {
			state = "ready to take over"
		} else if m.Role != api.Master {
			state = "not ready: " + m.Waiting
		}
		rows.add(m.Name+" on "+m.Host, m.Role, m.Epoch, max(time.Since(m.Since), 0).Round(time.Second), cmp.Or(m.URL, "off"), state)
	}
	rows.add()
	rows.add("Store:", s.Store)
	rows.add("Lock:", cmp.Or(s.Lock, "none"))
	if s.Replication != nil && s.Role == api.Master {
		for _, r := range s.Replication.Members {
			if !r.Master && r.Connected {
				rows.add("Replica:", fmt.Sprintf("%s is %s and %d ms behind", r.Name, humanize.IBytes(uint64(r.LagBytes)), r.LagMillis))
			}
		}
	}
	if t := s.Totals; t != nil {
		rows.add("Load:", fmt.Sprintf("%s messages, %d connections, %d consumers", humanize.Comma(t.Messages), t.Connections, t.Consumers))
		rows.add("Usage:", fmt.Sprintf("memory %s, store %s, temp %s", describeUsage(t.Memory), describeUsage(t.Store), describeUsage(t.Temp)))
	}
	for _, problem := range s.Problems {
		rows.add("Problem:", problem)
	}
	return rows.Flush()
}

func describeUsage(u api.Usage) string {
	if u.Limit <= 0 {
		return humanize.IBytes(uint64(u.Used))
	}
	return fmt.Sprintf("%s (%.0f%%)", humanize.IBytes(uint64(u.Used)), 100*u.Ratio())
}

func printDestinations(page api.Page[api.Destination]) error {
	if page.Total == 0 {
		return nil
	}
	rows := newTable()
	rows.add()
	rows.add("DESTINATION", "SIZE", "IN FLIGHT", "CONSUMERS", "ENQUEUED", "DEQUEUED")
	for _, d := range page.Items {
		if d.Paused {
			d.Destination += " (paused)"
		}
		rows.add(d.Destination, d.Size, d.InFlight, d.Consumers, d.Enqueued, d.Dequeued)
	}
	if more := page.Total - len(page.Items); more > 0 {
		rows.add(fmt.Sprintf("and %d more; raise --limit to see them", more))
	}
	return rows.Flush()
}
