package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

// The classes of Baton's advisory locks. The other half of each key is the OID of a table, or 0.
const (
	creatingClass = 0x42617400 + iota
	// MasterClass keeps Baton nodes apart under the row lock.
	MasterClass
	// WriterClass marks a transaction that holds the lease's row on behalf of a store.
	WriterClass
)

// plainName matches a table's name, perhaps in a schema. It leaves room, within PostgreSQL's 63
// bytes, for the suffixes of Baton's own tables and indexes.
var plainName = regexp.MustCompile(`^([A-Za-z_]\w{0,62}\.)?[A-Za-z_]\w{0,48}$`)

// CheckName refuses a table's name unless it can stand in SQL unquoted, as ActiveMQ writes it.
func CheckName(table string) error {
	if !plainName.MatchString(table) {
		return fmt.Errorf("the table name %q must be at most 49 letters, digits and underscores, after an optional schema and dot", table)
	}
	return nil
}

// Unqualified returns a table's name without its schema.
func Unqualified(table string) string { return table[strings.IndexByte(table, '.')+1:] }

// Relation is a table or an index.
type Relation struct {
	Name string
	// Create holds the statements that make it, which must do nothing if it exists.
	Create string
	// Standard marks a table of ActiveMQ's, which createTablesOnStartup governs.
	Standard bool
}

// Exists reports whether there is a table or an index with the name.
func Exists(ctx context.Context, conn *pgx.Conn, name string) (exists bool, err error) {
	err = conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", name).Scan(&exists)
	return exists, err
}

// Ensure creates the relations that are missing. Those that exist are not touched, so it needs no
// privilege and takes no lock for them.
func Ensure(ctx context.Context, conn *pgx.Conn, createStandard bool, relations []Relation) error {
	var missing []string
	for _, relation := range relations {
		exists, err := Exists(ctx, conn, relation.Name)
		switch {
		case err != nil:
			return err
		case !exists && relation.Standard && !createStandard:
			return Refusal("the table " + relation.Name + " does not exist, and createTablesOnStartup is false")
		case !exists:
			missing = append(missing, relation.Create)
		}
	}
	if missing == nil {
		return nil
	}
	// One message is one transaction, which a node that freezes cannot leave open. The timeout keeps
	// a wait for one stuck session from holding up all the others behind it.
	statements := strings.Join(missing, ";\n")
	_, err := conn.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d, 0); SET LOCAL lock_timeout = '2s'; %s", creatingClass, statements))
	if hasCode(err, noPrivilege) {
		return fmt.Errorf("%w; have the owner of the tables run these statements and grant access to what they create:\n%s;", err, statements)
	}
	return err
}
