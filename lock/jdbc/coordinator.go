package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

// Evict implements lock.Elector.
func (l *Lease) Evict(ctx context.Context, epoch uint64) error {
	return l.withSpare(ctx, func(conn *pgx.Conn) error {
		return l.clear(ctx, conn, fmt.Sprintf("ID = 1 AND %s = %d", holderEpoch, epoch))
	})
}

// Load implements lock.Coordinator.
func (l *Lease) Load(ctx context.Context) (record []byte, version int64, err error) {
	err = l.withSpare(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, l.sql("SELECT RECORD, VERSION FROM {own} WHERE ID = 1")).Scan(&record, &version)
	})
	return record, version, err
}

// Swap implements lock.Coordinator.
func (l *Lease) Swap(ctx context.Context, version int64, record []byte) error {
	var tag pgconn.CommandTag
	err := l.withSpare(ctx, func(conn *pgx.Conn) (err error) {
		tag, err = conn.Exec(ctx, l.sql("UPDATE {own} SET RECORD = $1, VERSION = VERSION + 1 WHERE ID = 1 AND VERSION = $2"), record, version)
		return err
	})
	if err == nil && tag.RowsAffected() == 0 {
		return lock.ErrConflict
	}
	return err
}

func (l *Lease) withSpare(ctx context.Context, use func(*pgx.Conn) error) error {
	err := l.spare.Use(ctx, use)
	if postgres.Lasting(err) && !errors.Is(err, lock.ErrRefused) {
		return fmt.Errorf("%w: %w", lock.ErrRefused, err)
	}
	return err
}
