package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/go-hclog"

	"baton/broker/admin/api"
)

// progressInterval is how often long work says that it goes on.
const progressInterval = 2 * time.Second

type purgeCommand struct {
	Queue string `arg:"" help:"The queue."`
	nodes
	Selector selector `short:"s" help:"Delete only the messages that match this JMS selector."`
	Yes      bool     `short:"y" help:"Do not ask first, as it does on a terminal."`
}

func (c *purgeCommand) Run(ctx context.Context, log hclog.Logger) error {
	selection, which := api.Selection{Destination: c.Queue, All: true}, "all messages"
	if c.Selector != "" {
		selection.All, selection.Selector, which = false, string(c.Selector), "the matching messages"
	}
	master, err := c.master(ctx)
	if err != nil {
		return err
	}
	if !c.Yes && isTerminal(os.Stdin) && !confirm(ctx, fmt.Sprintf("Delete %s of %q at %s?", which, c.Queue, master.URL)) {
		return errors.New("nothing was deleted")
	}
	var result api.Result
	done := make(chan error)
	go func() { done <- master.Post(ctx, "/api/messages/delete", selection, &result) }()
	for {
		select {
		case err := <-done:
			if err == nil {
				_, err = fmt.Println("deleted", english.Plural(result.Count, "message", ""))
			}
			return err
		case <-time.After(progressInterval):
			var page api.Page[api.Destination]
			if master.Get(ctx, "/api/destinations", map[string][]string{"destination": {c.Queue}}, &page) == nil && len(page.Items) > 0 {
				log.Info("purging", "left", page.Items[0].Size)
			}
		}
	}
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, _ := bufio.NewReader(interruptible(ctx, os.Stdin)).ReadString('\n') // no answer is no
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
