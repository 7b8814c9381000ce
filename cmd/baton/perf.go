package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"

	"baton/failover/drill/perf"
	"baton/failover/drill/session"
)

type perfCommand struct {
	Address     string       `arg:"" default:"127.0.0.1:61613" help:"The broker's STOMP listener: HOST:PORT, or stomp+ssl://HOST:PORT for TLS."`
	User        string       `env:"BATON_USER" help:"Name to log in with."`
	Password    string       `env:"BATON_PASSWORD" help:"Password to log in with."`
	VirtualHost string       `default:"/" help:"The host header of CONNECT."`
	JSON        bool         `help:"Print the result as JSON."`
	Workload    perf.Options `embed:"" group:"Workload"`
}

func (c *perfCommand) Run(ctx context.Context) (err error) {
	if c.Workload.Broker, err = c.broker(); err != nil {
		return err
	}
	if !c.JSON {
		fmt.Printf("Loading %s: %s\n\n", c.Workload.Broker.Address, c.Workload)
	}
	result, err := perf.Run(ctx, c.Workload)
	if err != nil {
		return err
	}
	if !c.JSON {
		fmt.Print(result)
	} else if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		return err
	}
	return result.Err()
}

func (c *perfCommand) broker() (session.Broker, error) {
	broker := session.Broker{Address: c.Address, User: c.User, Password: c.Password, VirtualHost: c.VirtualHost}
	scheme, address, hasScheme := strings.Cut(c.Address, "://")
	if hasScheme {
		broker.Address = address
	}
	host, _, err := net.SplitHostPort(broker.Address)
	if hasScheme && strings.HasSuffix(strings.ToLower(scheme), "ssl") {
		broker.TLS = &tls.Config{ServerName: host}
	}
	return broker, err
}
