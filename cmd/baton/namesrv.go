package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"baton/failover/namesrv"
)

type namesrvCommand struct {
	Serve     namesrvServeCommand  `cmd:"" default:"withargs" help:"Run a name server. This is the default."`
	Groups    namesrvGroupsCommand `cmd:"" help:"List the groups and nodes that name servers know."`
	ReadOnly  readOnlyCommand      `cmd:"" help:"Drain a group: tell clients to consume from it, and to send elsewhere."`
	ReadWrite readWriteCommand     `cmd:"" help:"Tell clients to send to a group again."`
}

// Help is shown by --help.
func (namesrvCommand) Help() string {
	return "Run one with \"baton namesrv --listen ADDR\", and give each node \"--namesrv ADDR,... --group NAME\"."
}

type namesrvServeCommand struct {
	Listen  string `default:"127.0.0.1:9876" placeholder:"ADDR" help:"Address to listen on: ${default} unless set. Any but loopback needs a token."`
	Token   string `env:"BATON_NAMESRV_TOKEN" help:"The secret that registrations and changes must present."`
	TLSCert string `name:"tls-cert" and:"tls" type:"existingfile" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey  string `name:"tls-key" and:"tls" type:"existingfile" placeholder:"FILE" help:"Its PEM key."`
}

func (c *namesrvServeCommand) Run(ctx context.Context, log hclog.Logger) error {
	options := namesrv.Options{Address: c.Listen, Token: c.Token, Log: log}
	if c.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return exitError{err, exitConfig}
		}
		options.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	server, err := namesrv.Listen(options)
	if errors.Is(err, namesrv.ErrNeedsToken) {
		return exitError{fmt.Errorf("%w: set BATON_NAMESRV_TOKEN here and on each node", err), exitConfig}
	} else if err != nil {
		return err
	}
	defer server.Close()
	log.Info("the name server is serving", "address", server.Address(), "version", version)
	<-ctx.Done()
	return nil
}

// nameServers is the flags of the commands that ask name servers.
type nameServers struct {
	Namesrv []string `default:"127.0.0.1:9876" placeholder:"ADDR" help:"The name servers: ${default} unless set."`
	Token   string   `env:"BATON_NAMESRV_TOKEN" help:"Their token, which a change needs."`
}

// askAll succeeds if any name server does, and logs the others' errors.
func (n nameServers) askAll(log hclog.Logger, ask func(*namesrv.Remote) error) error {
	remotes, err := namesrv.Remotes(n.Namesrv, n.Token, nil)
	if err != nil {
		return exitError{err, exitUsage}
	}
	var failures []error
	for _, remote := range remotes {
		if err := ask(remote); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) == len(remotes) {
		return errors.Join(failures...)
	}
	for _, err := range failures {
		log.Warn("a name server was left out", "cause", err)
	}
	return nil
}

type namesrvGroupsCommand struct {
	nameServers
	JSON bool `help:"Print the clusters as JSON."`
}

func (c *namesrvGroupsCommand) Run(ctx context.Context, log hclog.Logger) error {
	heard := map[string][]namesrv.Group{}
	err := c.askAll(log, func(remote *namesrv.Remote) error {
		clusters, err := remote.Clusters(ctx)
		for _, cluster := range clusters {
			heard[cluster.Name] = append(heard[cluster.Name], cluster.Groups...)
		}
		return err
	})
	if err != nil {
		return err
	}
	var clusters []namesrv.Cluster
	rows := newTable("CLUSTER", "GROUP", "SENDS", "ROLE", "EPOCH", "ADDRESSES")
	for _, name := range slices.Sorted(maps.Keys(heard)) {
		groups := namesrv.Merge(heard[name])
		clusters = append(clusters, namesrv.Cluster{Name: name, Groups: groups})
		for _, g := range groups {
			addGroup(rows, g)
		}
	}
	if c.JSON {
		return printJSON(clusters)
	}
	return rows.Flush()
}

func addGroup(rows table, g namesrv.Group) {
	sends := "yes"
	if g.ReadOnly {
		sends = "read-only"
	}
	if !g.HasMaster() {
		rows.add(g.Cluster, g.Name, sends, "no master", g.Epoch, "")
	}
	for _, node := range g.Nodes {
		role := "slave"
		if node.ID == 0 {
			role = "master"
		} else if node.Stale {
			role = "stale master"
		}
		rows.add(g.Cluster, g.Name, sends, role, node.Epoch, strings.Join(slices.Concat(node.OpenWire, node.STOMP), " "))
	}
}

// groupMode is the arguments of a change to a group.
type groupMode struct {
	Group   string `arg:"" help:"The group."`
	Cluster string `default:"default" help:"Its cluster."`
	nameServers
}

func (m groupMode) set(ctx context.Context, log hclog.Logger, readOnly bool, outcome string) error {
	if err := errors.Join(namesrv.CheckName(m.Cluster), namesrv.CheckName(m.Group)); err != nil {
		return exitError{err, exitUsage}
	}
	err := m.askAll(log, func(remote *namesrv.Remote) error { return remote.SetReadOnly(ctx, m.Cluster, m.Group, readOnly) })
	if err == nil {
		_, err = fmt.Println(m.Group, outcome)
	}
	return err
}

type readOnlyCommand struct{ groupMode }

func (c *readOnlyCommand) Run(ctx context.Context, log hclog.Logger) error {
	return c.set(ctx, log, true, "is read-only: clients that follow the name servers send elsewhere")
}

type readWriteCommand struct{ groupMode }

func (c *readWriteCommand) Run(ctx context.Context, log hclog.Logger) error {
	return c.set(ctx, log, false, "takes sends again")
}
