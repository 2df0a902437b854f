package main

import (
	"context"
	"database/sql"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/client/dedup"
	"github.com/apogeemq/apogee/client/dedup/mysqlstore"
	"github.com/apogeemq/apogee/client/dedup/redisstore"
)

// member is a consumer in a process of its own, so that it can really be killed.
type member struct {
	Servers        servers
	NameServer     string
	Queue          client.Queue
	Group          string
	Claims, Ledger string // Names of tables.
	Protection     protection
	DieAt          point
}

// consume works until the group has committed all records.
func (m *member) consume(ctx context.Context) error {
	c, err := client.New(m.NameServer)
	if err != nil {
		return err
	}
	defer c.Close()
	config := fromStart(m.Group, m.Queue)
	config.ManualCommit = true
	poller, err := c.NewPoller(ctx, config)
	if err != nil {
		return err
	}
	handle, err := m.handler(ctx, poller)
	if err != nil {
		return err
	}

	for {
		if committed, err := poller.Committed(ctx, m.Queue); err != nil || committed == crashRecords {
			return err
		}
		batch, err := poller.Poll(ctx)
		if err != nil {
			return err
		}
		for _, r := range batch {
			tell(polled, r)
		}
		err = dedup.HandleBatch(ctx, poller, batch, func(ctx context.Context, r *client.Delivery) error {
			m.passWith(r, beforeClaim)
			if err := handle(ctx, r); err != nil {
				return err
			}
			tell(finished, r)
			m.passWith(r, afterConfirm)
			return nil
		})
		if err != nil {
			return err
		}
		m.pass(afterBatch)
		if err := poller.Commit(ctx); err != nil {
			return err
		}
		m.pass(afterOffset)
	}
}

// handler returns the work with its protection. What it opens ends with the process.
func (m *member) handler(ctx context.Context, poller *client.Poller) (client.Handler, error) {
	const window = 10 * time.Minute
	work := func(_ context.Context, r *client.Delivery) error {
		m.passWith(r, afterClaim)
		tell(effect, r)
		m.passWith(r, afterEffect)
		return nil
	}
	// A short lease, so that the successor need not wait 30 s for the fatal record.
	config := dedup.Config{Lease: 3 * time.Second}
	var table *mysqlstore.Store
	switch m.Protection {
	case unprotected:
		return work, nil
	case inMemory:
		config.Store = dedup.NewMemory(dedup.DefaultCount)
	case inRedis:
		config.Store = redisstore.New(redis.NewClient(&redis.Options{Addr: m.Servers.Redis}), redisstore.Config{Window: window})
	case inMySQL, exactlyOnce:
		db, err := sql.Open("mysql", m.Servers.MySQL)
		if err != nil {
			return nil, err
		}
		if table, err = mysqlstore.Open(ctx, db, mysqlstore.Config{Window: window, Table: m.Claims}); err != nil {
			return nil, err
		}
		config.Store = table
	}
	guard, err := dedup.ForPoller(poller, config)
	if err != nil {
		return nil, err
	}
	if m.Protection != exactlyOnce {
		return guard.Wrap(work), nil
	}
	return table.ExactlyOnce(guard, func(ctx context.Context, tx *sql.Tx, r *client.Delivery) error {
		m.passWith(r, afterClaim)
		_, err := tx.ExecContext(ctx, "INSERT INTO "+m.Ledger+" VALUES (?, ?)", m.Group, string(r.Body))
		m.passWith(r, afterEffect)
		return err
	}), nil
}

func (m *member) passWith(r *client.Delivery, at point) {
	if string(r.Body) == fatalRecord {
		m.pass(at)
	}
}

func (m *member) pass(at point) {
	if at == m.DieAt {
		awaitKill()
	}
}
