package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/apogeemq/apogee/examples/internal/demo"
)

const (
	crashRecords = 500
	// fatalRecord is the one at which the first member dies, with 200 finished.
	fatalRecord = "201"
)

// protection is what a member does against repeats.
type protection string

const (
	unprotected protection = "none"
	inMemory    protection = "memory"
	inRedis     protection = "Redis"
	inMySQL     protection = "MySQL"
	exactlyOnce protection = "SQL transaction"
)

// point is a place between two steps that leave a trace outside the process. In a
// transaction, the record of the id takes the claim's part and the commit the confirmation's.
type point string

const (
	beforeClaim  point = "before the claim"
	afterClaim   point = "after the claim"
	afterEffect  point = "after the effect"
	afterConfirm point = "after the confirmation"
	afterBatch   point = "after the batch"
	afterOffset  point = "after the offset commit"
	nowhere      point = ""
)

// servers are those at hand. A protection whose server is missing is left out.
type servers struct{ Redis, MySQL string }

// crash kills a member that has polled 500 records, and lets another take over.
func (s *servers) crash(ctx context.Context, d *demo.Demo) (err error) {
	c, err := d.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	base := member{Servers: *s, NameServer: d.NameServer, Claims: d.Name("claims"), Ledger: d.Name("ledger")}
	if base.Queue, err = fill(ctx, c, d.Name("records"), crashRecords); err != nil {
		return err
	}

	var trials []member
	add := func(p protection, points ...point) {
		for _, at := range points {
			m := base
			m.Group, m.Protection, m.DieAt = d.Name(fmt.Sprint("workers", len(trials))), p, at
			trials = append(trials, m)
		}
	}
	everywhere := []point{beforeClaim, afterClaim, afterEffect, afterConfirm, afterBatch, afterOffset}
	add(unprotected, beforeClaim)
	add(inMemory, beforeClaim)
	if s.Redis != "" {
		add(inRedis, everywhere...)
	}
	var db *sql.DB
	if s.MySQL != "" {
		add(inMySQL, everywhere...)
		add(exactlyOnce, everywhere...)
		if db, err = sql.Open("mysql", s.MySQL); err != nil {
			return err
		}
		defer db.Close()
		// No unique key: only the library keeps a record from being booked twice.
		if _, err := db.ExecContext(ctx, "CREATE TABLE "+base.Ledger+" (team VARCHAR(64), record INT) ENGINE = InnoDB"); err != nil {
			return err
		}
		defer func() {
			_, dropped := db.Exec("DROP TABLE IF EXISTS " + base.Ledger + ", " + base.Claims)
			err = errors.Join(err, dropped)
		}()
	}

	lines := make([]string, len(trials))
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(10)
	for i, m := range trials {
		running.Go(func() (err error) {
			lines[i], err = trial(ctx, m, db)
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	d.Printf(columns, "dedup", "killed", "polled", "finished", "seen again", "done twice", "lost")
	for _, line := range lines {
		d.Printf("%s", line)
	}
	return nil
}

const columns = "%-15v  %-23v  %6v  %8v  %10v  %10v  %4v"

// trial runs a member that dies and then one that does not, and counts what they did.
func trial(ctx context.Context, victim member, db *sql.DB) (line string, err error) {
	successor := victim
	successor.DieAt = nowhere
	first, err := victim.spawn(ctx)
	if err != nil {
		return "", err
	}
	second, err := successor.spawn(ctx)
	if err != nil {
		return "", err
	}
	if victim.Protection == exactlyOnce {
		if second[effect], err = booked(ctx, db, victim); err != nil {
			return "", err
		}
	}
	var seenAgain, twice, lost int
	for n := range crashRecords {
		record := strconv.Itoa(n + 1)
		seenAgain += min(first[finished][record], second[polled][record])
		switch effects := first[effect][record] + second[effect][record]; {
		case effects == 0:
			lost++
		case effects > 1:
			twice++
		}
	}
	return fmt.Sprintf(columns, victim.Protection, victim.DieAt, len(first[polled]), len(first[finished]), seenAgain, twice, lost), nil
}

// booked counts the rows of each record in the ledger.
func booked(ctx context.Context, db *sql.DB, m member) (map[string]int, error) {
	rows, err := db.QueryContext(ctx, "SELECT record FROM "+m.Ledger+" WHERE team = ?", m.Group)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var record string
		if err := rows.Scan(&record); err != nil {
			return nil, err
		}
		counts[record]++
	}
	return counts, rows.Err()
}
