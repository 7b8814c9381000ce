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
	"baton/broker/admin/api"
	"baton/cmd/baton/config"
	"baton/failover"
	"baton/persistence"
	"baton/persistence/kahadb/scheduler"
	"baton/persistence/replicated"
)

type startCommand struct {
	File string `arg:"" optional:"" help:"An activemq.xml. Without one, a durable broker listens on loopback and keeps its data in ./activemq-data."`
	defines
	Admin    string `placeholder:"ADDR|off" help:"Address of the console and the HTTP interface: HOST:PORT, or https://HOST:PORT with the keys of <sslContext>. The default is the first free port from 127.0.0.1:8161."`
	AdminURL string `placeholder:"URL" env:"BATON_ADMIN_URL" help:"Where operators reach that address, if not under this host's name. The other nodes link to it."`

	Registration registration `embed:"" group:"Name servers"`
}

func (c *startCommand) Run(ctx context.Context, log hclog.Logger) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)

	loaded, err := c.load(c.File, log)
	if err != nil {
		return err
	}
	keepHeapFloor()
	log.Info("starting", "version", version, "broker", loaded.Broker.Name, "store", loaded.Store.String())
	services := newServices(loaded, log)
	node := failover.NewNode(adapterOf(loaded, log), membershipOf(loaded), loaded.Broker, services.start)

	var server *admin.Server
	if !strings.EqualFold(c.Admin, "off") {
		options := admin.Options{
			Address: c.Admin, URL: c.AdminURL, Access: loaded.Console, Log: log, Node: node, Version: version,
			Store: loaded.Store.String(), Bridges: services.bridges,
		}
		if server, err = admin.Listen(options); errors.As(err, new(syscall.Errno)) {
			return err // such as a port that may come free
		} else if err != nil {
			return exitError{err, exitUsage}
		}
		defer server.Close()
		node.Advertise(server.URL())
	}

	unregister, err := c.Registration.register(loaded, node.State, log)
	if err != nil {
		return err
	}
	defer unregister()

	tellSystemd(asSlave)
	stopped := make(chan error)
	go func() { stopped <- node.Run(ctx) }()
	for {
		select {
		case err := <-stopped:
			return err
		case <-hangUps:
			if err := c.reload(services, node, server, log); err != nil {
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

func membershipOf(loaded *config.Config) failover.Membership {
	membership := failover.Membership{Roll: loaded.Store.Roll}
	if group, ok := loaded.Store.Adapter.(*replicated.Adapter); ok {
		membership.Replication = func() *api.Replication {
			s := group.Status()
			replication := &api.Replication{Cluster: s.Cluster, Epoch: s.Epoch, Async: s.Async, InSync: s.InSync, Waiting: s.Waiting}
			for _, member := range s.Members {
				replication.Members = append(replication.Members, api.Replica(member))
			}
			return replication
		}
	}
	return membership
}

// reload applies all that can change in a running node, or nothing.
func (c *startCommand) reload(services *services, node *failover.Node, server *admin.Server, log hclog.Logger) error {
	next, err := c.load(c.File, log)
	if err != nil {
		return err
	}
	if err := services.reload(next); err != nil {
		return err
	}
	node.Reload(next.Broker)
	if server != nil {
		server.Reload(next.Console)
	}
	if services.config.NeedsRestartFor(next) {
		log.Warn("other settings have changed too, and take effect only at a restart")
	}
	log.Info("reloaded users, permissions, policies and certificates")
	return nil
}
