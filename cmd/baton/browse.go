package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"baton/broker/admin/api"
	"baton/protocol/message"
)

const (
	// shownBytes is how much of a body a table shows.
	shownBytes = 60
	// browsePage is the most that the API gives at once.
	browsePage = 100_000
)

type browseCommand struct {
	Queue string `arg:"" help:"The queue."`
	nodes
	Selector string `short:"s" help:"List only the messages that match this JMS selector."`
	Limit    uint   `short:"n" default:"20" help:"How many messages to list."`
	Offset   uint   `help:"How many to pass over first."`
	JSON     bool   `help:"Print each whole message as a line of JSON."`
}

func (c *browseCommand) Run(ctx context.Context) error {
	master, err := c.master(ctx)
	if err != nil {
		return err
	}
	query := url.Values{"destination": {c.Queue}, "selector": {c.Selector}, "bodyLimit": {strconv.Itoa(message.MaxInflated)}}
	rows := newTable()
	if !c.JSON {
		query.Set("bodyLimit", strconv.Itoa(shownBytes))
		rows.add("ID", "SENT", "PRIORITY", "PROPERTIES", "BODY")
	}
	listed, more := uint(0), true
	for more && listed < c.Limit {
		var page api.Messages
		query.Set("offset", fmt.Sprint(c.Offset+listed))
		query.Set("limit", fmt.Sprint(min(c.Limit-listed, browsePage)))
		if err := master.Get(ctx, "/api/messages", query, &page); err != nil {
			return err
		}
		for _, m := range page.Items {
			if !c.JSON {
				addMessage(rows, m)
			} else if err := printJSON(m); err != nil {
				return err
			}
		}
		if err := rows.Flush(); err != nil {
			return err
		}
		listed, more = listed+uint(len(page.Items)), page.More
	}
	if more {
		fmt.Fprintf(os.Stderr, "There are more; go on with --offset %d.\n", c.Offset+listed)
	}
	return nil
}

func addMessage(rows table, m api.Message) {
	var properties []string
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		properties = append(properties, name+"="+m.Properties[name])
	}
	sent := "-"
	if !m.Timestamp.IsZero() {
		sent = m.Timestamp.Local().Format(time.DateTime)
	}
	switch {
	case m.Damage != "":
		m.Body = "(damaged: " + m.Damage + ")"
	case m.Base64:
		m.Body = fmt.Sprintf("(%s, %d bytes)", m.Kind, m.Size)
	case m.Truncated:
		m.Body += "…"
	}
	shown := cmp.Or(strings.Join(properties, " "), "-")
	if short := fmt.Sprintf("%.*s", shownBytes, shown); short != shown {
		shown = short + "…"
	}
	rows.add(m.ID, sent, m.Priority, shown, m.Body)
}
