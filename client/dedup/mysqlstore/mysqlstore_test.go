//go:build servers

package mysqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
	"github.com/apogeemq/apogee/client/dedup/internal/storetest"
	"github.com/apogeemq/apogee/client/dedup/mysqlstore"
	"github.com/apogeemq/apogee/internal/testservers"
)

// The settings that change what a statement does or reports.
var sessions = map[string]string{
	"plain": "",
	"odd":   "clientFoundRows=true&interpolateParams=true&sql_mode='SIMULTANEOUS_ASSIGNMENT,ANSI_QUOTES'&time_zone='%2B09:00'&tx_isolation='READ-COMMITTED'",
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, db *sql.DB, config mysqlstore.Config) *mysqlstore.Store {
	t.Helper()
	config.Log = slog.New(slog.DiscardHandler)
	store, err := mysqlstore.Open(t.Context(), db, config)
	must(t, err)
	t.Cleanup(store.Close)
	return store
}

func count(t *testing.T, db *sql.DB, table string) (rows int) {
	t.Helper()
	must(t, db.QueryRow("SELECT COUNT(*) FROM "+table).Scan(&rows))
	return rows
}

func TestStoreKeepsTheContract(t *testing.T) {
	t.Parallel()
	server, _ := testservers.MariaDB(t)
	for name, parameters := range sessions {
		t.Run(name, func(t *testing.T) {
			db := server.Open(parameters)
			storetest.Run(t, open(t, db, mysqlstore.Config{Table: name}))
			storetest.Forgets(t, open(t, db, mysqlstore.Config{Table: name, TableExists: true, Window: 200 * time.Millisecond}))
		})
	}
	for cure, c := range map[string]struct{ parameters, table string }{"autocommit=1": {"autocommit=0", ""}, "underscores": {"", "a` b"}} {
		if _, err := mysqlstore.Open(t.Context(), server.Open(c.parameters), mysqlstore.Config{Table: c.table}); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("got %v, want an error that names %s", err, cure)
		}
	}
}

func TestOutageHoldsConsumptionUp(t *testing.T) {
	t.Parallel()
	server, db := testservers.MariaDB(t)
	storetest.Outage(t, open(t, db, mysqlstore.Config{}), server)
}

func TestOnlyExpiredRowsAreDeleted(t *testing.T) {
	t.Parallel()
	_, db := testservers.MariaDB(t)
	must(t, open(t, db, mysqlstore.Config{}).Confirm(t.Context(), dedup.Key{1}))
	_, err := db.Exec(`INSERT INTO apogee_dedup SELECT seq, NULL, '2001-01-01' FROM seq_1_to_1300`)
	must(t, err)
	store := open(t, db, mysqlstore.Config{})
	for deadline := time.Now().Add(50 * time.Second); count(t, db, "apogee_dedup") > 1; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("expired rows are still there")
		}
	}
	if verdict, err := store.Claim(t.Context(), dedup.Key{1}, dedup.Owner{1}, time.Hour); verdict != dedup.Handled {
		t.Fatalf("the row that had not expired got verdict %d, %v", verdict, err)
	}
}

// ledger is a table with a row for each effect.
type ledger struct {
	*testing.T
	db    *sql.DB
	store *mysqlstore.Store
	guard *dedup.Guard
}

func newLedger(t *testing.T, db *sql.DB) *ledger {
	l := &ledger{T: t, db: db, store: open(t, db, mysqlstore.Config{})}
	_, err := db.Exec(`CREATE TABLE IF NOT EXISTS ledger (id VARCHAR(40)) ENGINE = InnoDB`)
	must(t, err)
	l.guard, err = dedup.ForConsumer(client.ConsumerConfig{Group: "billing"}, dedup.Config{Store: l.store, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	return l
}

// book returns a handler that adds a row and then calls after.
func (l *ledger) book(after func() error) client.Handler {
	return l.store.ExactlyOnce(l.guard, func(ctx context.Context, tx *sql.Tx, m *client.Delivery) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO ledger VALUES (?)`, m.ID); err != nil {
			return err
		}
		return after()
	})
}

func (l *ledger) expect(handle client.Handler, id string, want error, effects int) {
	l.Helper()
	if err := handle(l.Context(), &client.Delivery{ID: id}); !errors.Is(err, want) {
		l.Fatalf("message %s got %v, want %v", id, err, want)
	}
	if got := count(l.T, l.db, "ledger WHERE id = '"+id+"'"); got != effects {
		l.Fatalf("message %s has %d effects, want %d", id, got, effects)
	}
}

func succeed() error { return nil }

func TestEachMessageHasOneEffect(t *testing.T) {
	t.Parallel()
	server, _ := testservers.MariaDB(t)
	errDeclined := errors.New("declined")
	for name, parameters := range sessions {
		l := newLedger(t, server.Open(parameters+"&innodb_lock_wait_timeout=1"))
		l.expect(l.book(func() error { return errDeclined }), name, errDeclined, 0)
		l.expect(l.book(succeed), name, nil, 1)
		l.expect(l.book(succeed), name, nil, 1)
		l.expect(l.guard.Wrap(l.book(succeed)), name+" under a claim", nil, 1)

		// A wait that runs out must not pass for a repeat: the first attempt may yet fail.
		l.expect(l.book(func() error {
			l.expect(l.book(succeed), name+" blocked", dedup.ErrStoreDown, 0)
			return errDeclined
		}), name+" blocked", errDeclined, 0)

		var racing sync.WaitGroup
		for range 8 {
			racing.Go(func() {
				if err := dedup.Handle(t.Context(), &client.Delivery{ID: name + " raced"}, l.book(succeed)); err != nil {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		l.expect(l.book(succeed), name+" raced", nil, 1)
	}
}

func TestDatabaseThatDiesInATransactionIsNotTheMessagesFault(t *testing.T) {
	t.Parallel()
	server, db := testservers.MariaDB(t)
	l := newLedger(t, db)
	for id, outcome := range map[string]error{"at the commit": nil, "in the effect": errors.New("a statement failed")} {
		for _, after := range []func() error{func() error { server.Kill(); return outcome }, succeed} {
			if err := l.book(after)(t.Context(), &client.Delivery{ID: id}); !errors.Is(err, dedup.ErrStoreDown) {
				t.Fatalf("a kill %s got %v", id, err)
			}
		}
		server.Start()
		l.expect(l.book(succeed), id, nil, 1)
	}
}

func TestDatabaseThatHangsIsNotTakenForASlowHandler(t *testing.T) {
	t.Parallel()
	server, db := testservers.MariaDB(t)
	store := open(t, db, mysqlstore.Config{})
	server.Freeze()
	storetest.Hangs(t, store, func(g *dedup.Guard) client.Handler { return g.Wrap(nil) })
	storetest.Hangs(t, store, func(g *dedup.Guard) client.Handler { return store.ExactlyOnce(g, nil) })
}
