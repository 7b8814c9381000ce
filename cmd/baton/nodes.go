package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"baton/broker/admin/api"
	"baton/lock"
)

const (
	// statusPatience is how long one node has to answer, so that a frozen one does not hide the others.
	statusPatience = 3 * time.Second
	lookAgain      = 100 * time.Millisecond
)

// login is the flags of every command that talks to a running group.
type login struct {
	User     string        `env:"BATON_USER" placeholder:"NAME" help:"Name to log in with."`
	Password string        `env:"BATON_PASSWORD" help:"Its password. Other users of this host can see a flag, and not the variable."`
	Timeout  time.Duration `default:"10s" help:"How long to wait for a master."`
}

// nodes is the flags of the commands that use the JSON API.
type nodes struct {
	Admin []string `env:"BATON_ADMIN" default:"127.0.0.1:8161" placeholder:"ADDR" help:"The admin addresses of one group's nodes, as HOST:PORT or https://HOST:PORT: ${default} unless set."`
	login
}

// sighting is what one node has said.
type sighting struct {
	api.Client
	api.Status
}

func (n nodes) ask(ctx context.Context, address string) (s sighting, err error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return s, usageErrorf("--admin takes HOST:PORT or https://HOST:PORT, with no user or password")
	}
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	s.Client = api.Client{URL: u.String(), User: n.User, Password: n.Password}
	return s, s.Get(ctx, "/api/status", nil, &s.Status)
}

// look returns what the master says or, if none can be reached, what a slave does.
func (n nodes) look(ctx context.Context) (sighting, error) {
	var slaves []sighting
	var failures []error
	for _, address := range n.Admin {
		s, err := n.ask(ctx, address)
		switch {
		case err == nil && s.Role == api.Master:
			return s, nil
		case err == nil:
			slaves = append(slaves, s)
		case exitCodeOf(err) == exitUsage:
			return s, err
		default:
			failures = append(failures, err)
		}
	}
	for _, slave := range slaves {
		master, known := masterIn(slave.Status)
		if !known || !mayFollow(slave.URL, master.URL) {
			continue
		}
		// Through a tunnel or a mapped port, the URL may lead to another node.
		if s, err := n.ask(ctx, master.URL); err == nil && s.ID == master.ID && s.Role == api.Master {
			return s, nil
		}
	}
	if len(slaves) > 0 {
		return slaves[0], nil
	}
	if failures == nil {
		return sighting{}, usageErrorf("--admin names no node")
	}
	return sighting{}, errors.Join(failures...)
}

// mayFollow reports whether a login may go to the URL that the node at another has named. It never
// leaves TLS, and never goes to what has that port here if the URL is on another host's loopback.
func mayFollow(from, to string) bool {
	downgrade := strings.HasPrefix(from, "https:") && !strings.HasPrefix(to, "https:")
	return to != "" && !downgrade && (api.IsLoopback(from) || !api.IsLoopback(to))
}

func masterIn(status api.Status) (api.Member, bool) {
	i := slices.IndexFunc(status.Members, func(m api.Member) bool { return m.Role == api.Master })
	if i < 0 {
		return api.Member{}, false
	}
	return status.Members[i], true
}

var errNoMaster = exitError{errors.New("the group has no master"), exitUnavailable}

// master waits through a failover, as long as any node answers.
func (n nodes) master(ctx context.Context) (api.Client, error) {
	for deadline := time.Now().Add(n.Timeout); ; {
		s, err := n.look(ctx)
		if err != nil || s.Role == api.Master {
			return s.Client, err
		}
		if time.Now().After(deadline) || lock.Sleep(ctx, lookAgain) != nil {
			if master, known := masterIn(s.Status); known {
				return s.Client, exitError{fmt.Errorf("the master, %s, cannot be reached from here; give its address with --admin", master), exitUnavailable}
			}
			return s.Client, errNoMaster
		}
	}
}
