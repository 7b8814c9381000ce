package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"baton/persistence/replicated"
)

type promoteCommand struct {
	File string `arg:"" help:"The activemq.xml of the node to promote. Run this on its host."`
	defines
	Force bool `help:"Accept the loss that is described, and promote the node."`
}

func (c *promoteCommand) Run(ctx context.Context, log hclog.Logger) error {
	loaded, err := c.load(c.File, log)
	if err != nil {
		return err
	}
	node, ok := loaded.Store.Adapter.(*replicated.Adapter)
	if !ok {
		return errors.New("only a node with <replicatedKahaDB> can be promoted; with any other store, every slave may take over")
	}
	promotion, err := node.PlanPromotion(ctx)
	if err != nil {
		return err
	}
	fmt.Println(promotion.Risk)
	if !c.Force {
		return errors.New("nothing was changed; add --force to promote this node")
	}
	if err := promotion.Apply(ctx); err != nil {
		return err
	}
	_, err = fmt.Printf("%s is promoted. It becomes master at once if it is running, and otherwise when it starts.\n", loaded.Broker.Name)
	return err
}
