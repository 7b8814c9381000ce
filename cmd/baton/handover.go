package main

import (
	"context"
	"errors"
	"fmt"

	"baton/broker/admin/api"
)

type handoverCommand struct {
	nodes
	Force bool `help:"Step down although no slave is known to be ready, as when the slave is ActiveMQ."`
}

func (c *handoverCommand) Run(ctx context.Context) error {
	master, err := c.master(ctx)
	if err != nil {
		return err
	}
	var result api.HandedOver
	if err := master.Post(ctx, "/api/handover", api.Handover{Force: c.Force}, &result); err != nil {
		return err
	}
	switch {
	case result.Master != nil:
		_, err = fmt.Printf("%s is the master, after %d ms\n", printable(result.Master.String(), ""), result.Millis)
	case c.Force:
		_, err = fmt.Println("the master has stepped down, and no Baton node was seen to take over")
	default:
		err = exitError{errors.New("the master has stepped down, but no slave was seen to take over"), exitUnavailable}
	}
	return err
}
