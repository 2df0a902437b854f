package mysqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
)

// Once records a key in the handler's own transaction, and reports whether it is new.
// If so, the handler makes its changes in tx and commits; if not, it is done. The
// record and the changes then stand or fall together, wherever a crash lands.
//
// If another transaction has recorded the key and is still open, Once waits for its end.
func (s *Store) Once(ctx context.Context, tx *sql.Tx, key dedup.Key) (first bool, err error) {
	// A row apart, or a guard's claim on the same message would pass for its effect.
	id := sha256.Sum256(key[:])
	result, err := tx.ExecContext(ctx, s.onTable(`INSERT IGNORE `+insert), id[:], nil, s.config.Window.Microseconds())
	if err != nil {
		return false, err
	}
	inserted, err := result.RowsAffected()
	return inserted == 1, err
}

// Effect makes a message's changes in tx. It neither commits nor rolls back.
type Effect func(ctx context.Context, tx *sql.Tx, m *client.Delivery) error

// ExactlyOnce returns a handler that begins a transaction, calls [Store.Once] with the
// guard's key and, for a new message, effect, and commits. It takes no claim.
//
// While the database is down the message waits, at the cost of no retry, and the guard
// reports it. A poll consumer calls the handler through [dedup.HandleBatch].
func (s *Store) ExactlyOnce(guard *dedup.Guard, effect Effect) client.Handler {
	return func(ctx context.Context, m *client.Delivery) error {
		lifetime, abort := context.WithCancel(ctx)
		defer abort() // It rolls back whatever is still open.
		var tx *sql.Tx
		var first bool
		err := guard.Call(ctx, func(patience context.Context) (err error) {
			stop := context.AfterFunc(patience, abort)
			if tx, err = s.db.BeginTx(lifetime, nil); err == nil {
				first, err = s.Once(lifetime, tx, guard.Key(m))
			}
			if !stop() {
				return patience.Err()
			}
			return err
		})
		if err != nil {
			return err
		}
		if !first {
			_ = tx.Rollback() // It has changed nothing, and its connection can be used again.
			return nil
		}

		failure, end := effect(ctx, tx, m), tx.Commit
		if failure != nil {
			end = tx.Rollback
		}
		// An end that fails is the connection's fault and not the message's. If the outcome
		// is unknown, the next attempt learns it from Once.
		if err = end(); err != nil && !errors.Is(err, sql.ErrTxDone) {
			return guard.Call(ctx, func(context.Context) error { return err })
		}
		return cmp.Or(failure, err)
	}
}
