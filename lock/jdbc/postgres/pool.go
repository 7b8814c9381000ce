package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
)

// Pool lends a few sessions, which it opens when they are first needed and again after a failure.
type Pool struct {
	connect func(context.Context) (*pgx.Conn, error)
	idle    chan *pgx.Conn // nil stands for one that is not open
}

// NewPool returns a pool of that many sessions.
func NewPool(size int, connect func(context.Context) (*pgx.Conn, error)) *Pool {
	p := &Pool{connect, make(chan *pgx.Conn, size)}
	for range size {
		p.idle <- nil
	}
	return p
}

// Use calls use with a session, once one is free.
func (p *Pool) Use(ctx context.Context, use func(*pgx.Conn) error) (err error) {
	var conn *pgx.Conn
	select {
	case conn = <-p.idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	if conn == nil {
		conn, err = p.connect(ctx)
	}
	if err == nil {
		err = cmp.Or(use(conn), Replicated(conn))
	}
	if err != nil {
		Close(conn)
		conn = nil
	}
	p.idle <- conn
	return err
}

// Close waits for all sessions and ends them. A later Use waits until its context ends.
func (p *Pool) Close() {
	for range cap(p.idle) {
		Close(<-p.idle)
	}
}
