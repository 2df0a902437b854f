package store

import (
	"context"
	"errors"
	"slices"

	"github.com/apogeemq/apogee/internal/state"
)

// One round of a sweep looks at and deletes no more than this, and one change a part of that.
const (
	sweepScan    = 64 << 10
	sweepDeletes = 2048
	sweepStep    = 128
)

// sweep deletes the spent rows under a prefix. A walk now and then costs less than
// a second row for each, ordered by time, would.
func (s *Store) sweep(ctx context.Context, prefix state.Key, isSpent func(from Rows, value []byte) (bool, error)) error {
	for from := prefix; from != nil && ctx.Err() == nil; {
		var keys []state.Key
		var next state.Key
		var failed error
		scanned := 0
		err := s.state.Scan(prefix, from, func(key state.Key, value []byte) bool {
			if scanned++; scanned > sweepScan || len(keys) == sweepDeletes {
				next = slices.Clone(key)
				return false
			}
			var spent bool
			if spent, failed = isSpent(s, value); spent {
				keys = append(keys, slices.Clone(key))
			}
			return failed == nil
		})
		if err = errors.Join(err, failed); err == nil {
			err = s.deleteSpent(keys, isSpent)
		}
		if err != nil {
			return err
		}
		from = next
	}
	return nil
}

func (s *Store) deleteSpent(keys []state.Key, isSpent func(Rows, []byte) (bool, error)) (err error) {
	var commit *Commit
	for step := range slices.Chunk(keys, sweepStep) {
		commit, err = s.Change(func(d *Draft) error {
			for _, key := range step {
				// It may have been written anew since the scan.
				value, err := d.row(key)
				spent := false
				if value != nil {
					spent, err = isSpent(d, value)
				}
				if err != nil {
					return err
				}
				if spent {
					d.Delete(key)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return commit.Wait()
}
