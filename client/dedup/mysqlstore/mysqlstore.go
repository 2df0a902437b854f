// Package mysqlstore keeps the claims of package dedup in a table of MySQL or MariaDB,
// and gives a handler whose effects lie in the same database exactly one effect for
// each message: see [Store.Once].
//
// It imports no driver. Leases and windows follow the database's clock.
package mysqlstore

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/apogeemq/apogee/client/dedup"
)

// A row without an owner is confirmed. A row that has expired counts as absent.
const (
	createTable = `CREATE TABLE IF NOT EXISTS {table} (
		id BINARY(32) NOT NULL PRIMARY KEY, owner BINARY(16) NULL, expires DATETIME(6) NOT NULL, KEY (expires)
	) ENGINE = InnoDB`

	fromNow = `UTC_TIMESTAMP(6) + INTERVAL ? MICROSECOND`
	insert  = `INTO {table} (id, owner, expires) VALUES (?, ?, ` + fromNow + `)`
	// The result is the same whether or not the second assignment sees the first,
	// which depends on the SQL mode.
	claim = `INSERT ` + insert + ` ON DUPLICATE KEY UPDATE
		owner = IF(expires <= UTC_TIMESTAMP(6), ?, owner),
		expires = IF(expires <= UTC_TIMESTAMP(6) OR owner <=> ?, ` + fromNow + `, expires)`
	// The lock makes a proxy ask the primary.
	readOwner = `SELECT owner FROM {table} WHERE id = ? FOR UPDATE`
	confirm   = `INSERT ` + insert + ` ON DUPLICATE KEY UPDATE owner = NULL, expires = ` + fromNow
	release   = `UPDATE {table} SET expires = UTC_TIMESTAMP(6) WHERE id = ? AND owner = ?`
)

var tableName = regexp.MustCompile(`^\w{1,64}$`)

// Config holds a store's settings.
type Config struct {
	// Window is how long a handled message is remembered: [dedup.DefaultTime] unless set.
	Window time.Duration
	// Table is "apogee_dedup" unless set. Any number of groups may share it.
	Table string
	// TableExists keeps Open from creating the table, for an account that may not.
	TableExists bool
	// Log hears when expired rows cannot be deleted. It is [slog.Default] unless set.
	Log *slog.Logger
}

// Store is a [dedup.Store].
type Store struct {
	db     *sql.DB
	config Config

	stopPruning context.CancelFunc
	pruning     sync.WaitGroup
}

// Open creates the table if there is none, and deletes expired rows in the background
// until Close. ctx bounds only the opening.
func Open(ctx context.Context, db *sql.DB, config Config) (*Store, error) {
	config.Window, config.Table = cmp.Or(config.Window, dedup.DefaultTime), cmp.Or(config.Table, "apogee_dedup")
	config.Log = cmp.Or(config.Log, slog.Default())
	if !tableName.MatchString(config.Table) {
		return nil, fmt.Errorf("mysqlstore: %q is no table name; use up to 64 letters, digits and underscores", config.Table)
	}
	if config.Window < 0 {
		return nil, fmt.Errorf("%w: %v is negative", dedup.ErrWindowTooSmall, config.Window)
	}
	s := &Store{db: db, config: config}
	var autocommit bool
	if err := db.QueryRowContext(ctx, `SELECT @@autocommit`).Scan(&autocommit); err != nil {
		return nil, fmt.Errorf("mysqlstore: %w", err)
	}
	if !autocommit {
		return nil, errors.New("mysqlstore: autocommit is off, so no other member would see a claim; add autocommit=1 to the data source name")
	}
	if !config.TableExists {
		if err := s.exec(ctx, createTable); err != nil {
			return nil, fmt.Errorf("mysqlstore: cannot create table %s; have it created, and set TableExists: %w", config.Table, err)
		}
	}
	ctx, s.stopPruning = context.WithCancel(context.WithoutCancel(ctx))
	s.pruning.Go(func() { s.keepPruning(ctx) })
	return s, nil
}

// Close ends the background work. It leaves the database open.
func (s *Store) Close() {
	s.stopPruning()
	s.pruning.Wait()
}

func (s *Store) onTable(statement string) string {
	return strings.Replace(statement, "{table}", "`"+s.config.Table+"`", 1)
}

func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.db.ExecContext(ctx, s.onTable(statement), args...)
	return err
}

// Window implements [dedup.Store].
func (s *Store) Window() dedup.Window { return dedup.Window{Time: s.config.Window} }

// Claim implements [dedup.Store].
func (s *Store) Claim(ctx context.Context, key dedup.Key, owner dedup.Owner, lease time.Duration) (dedup.Verdict, error) {
	me, length := owner[:], lease.Microseconds()
	if err := s.exec(ctx, claim, key[:], me, length, me, me, length); err != nil {
		return dedup.Taken, err
	}
	var holder []byte
	switch err := s.db.QueryRowContext(ctx, s.onTable(readOwner), key[:]).Scan(&holder); {
	case errors.Is(err, sql.ErrNoRows):
		return dedup.Taken, nil // It has just been pruned, so the next try gets it.
	case err != nil:
		return dedup.Taken, err
	case holder == nil:
		return dedup.Handled, nil
	case bytes.Equal(holder, me):
		return dedup.Granted, nil
	default:
		return dedup.Taken, nil
	}
}

// Confirm implements [dedup.Store].
func (s *Store) Confirm(ctx context.Context, key dedup.Key) error {
	window := s.config.Window.Microseconds()
	return s.exec(ctx, confirm, key[:], nil, window, window)
}

// Release implements [dedup.Store].
func (s *Store) Release(ctx context.Context, key dedup.Key, owner dedup.Owner) error {
	return s.exec(ctx, release, key[:], owner[:])
}
