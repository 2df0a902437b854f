package mysqlstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

const (
	pruneEvery = time.Minute
	pruneRows  = 500
)

func (s *Store) keepPruning(ctx context.Context) {
	for ctx.Err() == nil {
		count, err := s.prune(ctx)
		if err != nil && ctx.Err() == nil {
			s.config.Log.Warn("expired dedup rows cannot be deleted, so their table grows", "table", s.config.Table, "error", err)
		}
		if err != nil || count < pruneRows {
			_ = nap.For(ctx, pruneEvery)
		}
	}
}

// prune deletes by primary key. A DELETE along the index of times would lock rows in
// the opposite order from a claim, and so deadlock with it.
func (s *Store) prune(ctx context.Context) (count int, err error) {
	rows, err := s.db.QueryContext(ctx, s.onTable(`SELECT id FROM {table} WHERE expires <= UTC_TIMESTAMP(6) LIMIT `+strconv.Itoa(pruneRows)))
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var ids []any
	for rows.Next() {
		var id []byte
		if err := rows.Scan(&id); err != nil {
			return 0, err
		}
		ids = append(ids, id)
	}
	if err := rows.Err(); err != nil || len(ids) == 0 {
		return 0, err
	}
	// Only the DELETE of several tables takes a hint.
	return len(ids), s.exec(ctx, `DELETE d FROM {table} AS d FORCE INDEX (PRIMARY)
		WHERE id IN (?`+strings.Repeat(", ?", len(ids)-1)+`) AND expires <= UTC_TIMESTAMP(6)`, ids...)
}
