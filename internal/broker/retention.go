package broker

import "github.com/apogeemq/apogee/internal/store"

// trimAtOnce bounds how long one trim holds up other entries.
const trimAtOnce = 4

// retain deletes the oldest segments once all their messages have expired, or
// while the log is over its cap.
func (b *Broker) retain() error {
	for {
		oldest, size := b.store.Oldest(trimAtOnce)
		var keep uint64
		commit, err := b.store.Change(func(d *store.Draft) error {
			d.CloseOldSegment()
			for _, segment := range oldest {
				expired := d.Now()-segment.LastTime >= b.config.Retention.Milliseconds()
				if overCap := b.config.MaxSize > 0 && size > b.config.MaxSize; !expired && !overCap {
					break
				}
				keep, size = segment.Number+1, size-segment.Size
			}
			if keep != 0 {
				d.Trim(keep)
			}
			return nil
		})
		if keep == 0 || err != nil {
			return err
		}
		if err := commit.Wait(); err != nil {
			return err
		}
	}
}
