package peer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// PostgresUser is the superuser of a Postgres. It needs no password.
const PostgresUser = "postgres"

// Postgres is a PostgreSQL server with default durability and a temporary directory of its own.
type Postgres struct {
	*Process // of the latest Start
	Port     *Port

	dir, programs string
	owner         *syscall.Credential // set when this process is root, as which PostgreSQL will not run
	settings      []string
}

// StartPostgres makes a new cluster and waits until it serves. Settings have the form name=value.
func StartPostgres(ctx context.Context, settings ...string) (*Postgres, error) {
	p := &Postgres{settings: settings}
	err := p.initialize()
	if err == nil {
		err = p.Start(ctx)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Postgres) initialize() (err error) {
	programs, err := exec.Command("pg_config", "--bindir").Output()
	if err != nil {
		return fmt.Errorf("PostgreSQL is needed (apt-get install postgresql): %w", err)
	}
	p.programs = strings.TrimSpace(string(programs))
	if p.Port, err = ReservePort(); err != nil {
		return err
	}
	if p.dir, err = tempDir("baton-postgres-"); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		account, err := user.Lookup(PostgresUser)
		if err != nil {
			return err
		}
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		if err := errors.Join(uidErr, gidErr, os.Chown(p.dir, uid, gid)); err != nil {
			return err
		}
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	output, err := p.command("initdb", "--no-sync", "-A", "trust", "-U", PostgresUser, "-E", "UTF8", "-D", "data").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w:\n%s", err, output)
	}
	return nil
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.programs, program), args...)
	cmd.Dir = p.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Start starts the stopped server again, on the same port and data, and waits until it serves.
func (p *Postgres) Start(ctx context.Context) error {
	args := []string{"-D", "data", "-p", strconv.Itoa(p.Port.Number), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	process, err := Start(p.command("postgres", args...))
	if err != nil {
		return err
	}
	p.Process = process
	return p.Await(ctx, func() bool { return p.exec(ctx, "SELECT") == nil })
}

// Stop shuts the server down cleanly, without waiting for its clients to leave.
func (p *Postgres) Stop() error { return p.stopWith(syscall.SIGINT) }

// Kill ends the server and all its backends at once, so that the next Start is a crash recovery.
func (p *Postgres) Kill() { _ = p.stopWith(syscall.SIGQUIT) }

// Restart is Stop, then Start.
func (p *Postgres) Restart(ctx context.Context) error {
	if err := p.Stop(); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Close kills the server and deletes its data.
func (p *Postgres) Close() {
	if p.Process != nil {
		p.Kill()
	}
	if p.Port != nil {
		p.Port.Close()
	}
	os.RemoveAll(p.dir)
}

// Tables returns the directory that holds the tables and indexes of all databases.
func (p *Postgres) Tables() string { return filepath.Join(p.dir, "data", "base") }

// Database is one database of a server.
type Database struct {
	Server *Postgres
	Name   string
}

// CreateDatabase makes an empty database with a new name.
func (p *Postgres) CreateDatabase(ctx context.Context) (Database, error) {
	name := "baton_" + strings.ToLower(rand.Text()[:10])
	return Database{p, name}, p.exec(ctx, "CREATE DATABASE "+name)
}

// Drop deletes the database, ending its sessions.
func (d Database) Drop(ctx context.Context) error {
	return d.Server.exec(ctx, "DROP DATABASE "+d.Name+" WITH (FORCE)")
}

// JDBC returns the address as a config gives it.
func (d Database) JDBC() string { return "jdbc:postgresql://" + d.Server.Port.Address() + "/" + d.Name }

// URL returns the address as pgx and psql take it.
func (d Database) URL() string {
	return "postgres://" + PostgresUser + "@" + d.Server.Port.Address() + "/" + d.Name + "?sslmode=disable"
}

func (p *Postgres) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, Database{p, "postgres"}.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
