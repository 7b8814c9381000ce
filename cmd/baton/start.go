package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"baton/broker/admin"
	"baton/cmd/baton/config"
	"baton/failover"
	"baton/persistence"
	"baton/persistence/kahadb/scheduler"
	"baton/persistence/replicated"
)

type startCommand struct {
	File string `arg:"" optional:"" help:"An activemq.xml. Without one, a durable broker listens on loopback and keeps its data in ./activemq-data."`
	defines
	Admin string `placeholder:"ADDR|off" help:"Address of the HTTP interface. The default is the first free port from 127.0.0.1:8161."`
}

func (c *startCommand) Run(ctx context.Context, log hclog.Logger) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)

	loaded, err := c.load(c.File, log)
	if err != nil {
		return err
	}
	if len(loaded.Bridges) > 0 {
		return errors.New("this build cannot run a <networkConnector>; remove it, or keep ActiveMQ at this end of the bridge")
	}
	keepHeapFloor()
	log.Info("starting", "version", version, "broker", loaded.Broker.Name, "store", loaded.Store.String())
	services := newServices(loaded, log)
	node := failover.NewNode(adapterOf(loaded, log), loaded.Broker, services.start)

	if !strings.EqualFold(c.Admin, "off") {
		server, err := admin.Listen(c.adminOptions(loaded, node, log))
		if err != nil {
			return err
		}
		defer server.Close()
	}

	stopped := make(chan error)
	go func() { stopped <- node.Run(ctx) }()
	for {
		select {
		case err := <-stopped:
			return err
		case <-hangUps:
			if err := c.reload(services, node, log); err != nil {
				log.Error("reload failed: the old settings stay", "cause", err)
			}
		}
	}
}

// adapterOf returns the config's store, which takes over the jobs of ActiveMQ's scheduler.
func adapterOf(loaded *config.Config, log hclog.Logger) persistence.Adapter {
	if !loaded.Broker.Persistent || !loaded.Broker.Scheduler {
		return loaded.Store.Adapter
	}
	return scheduler.Importing(loaded.Store.Adapter, loaded.Store.SchedulerDirectory, log)
}

func (c *startCommand) adminOptions(loaded *config.Config, node *failover.Node, log hclog.Logger) admin.Options {
	options := admin.Options{Address: c.Admin, Log: log, State: node.State}
	if group, ok := loaded.Store.Adapter.(*replicated.Adapter); ok {
		options.Replication = func() any { return group.Status() }
	}
	return options
}

// reload applies all that can change in a running node, or nothing.
func (c *startCommand) reload(services *services, node *failover.Node, log hclog.Logger) error {
	next, err := c.load(c.File, log)
	if err != nil {
		return err
	}
	if err := services.reload(next); err != nil {
		return err
	}
	node.Reload(next.Broker)
	if services.config.NeedsRestartFor(next) {
		log.Warn("other settings have changed too, and take effect only at a restart")
	}
	log.Info("reloaded users, permissions, policies and certificates")
	return nil
}
