package dedup

import (
	"context"
	"errors"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/nap"
)

// HandleBatch calls [Handle] for the messages of one poll, in order. At the first error it
// seeks the poller back to the messages that are not finished, so that the next poll
// returns them again, and no commit, not even that of Close, passes them.
func HandleBatch(ctx context.Context, poller *client.Poller, batch []*client.Delivery, guarded client.Handler) (err error) {
	// Deferred, as a panic too may unwind into a deferred Close.
	defer func() { err = errors.Join(err, rewind(poller, batch)) }()
	for ; len(batch) > 0; batch = batch[1:] {
		if err := Handle(ctx, batch[0], guarded); err != nil {
			return err
		}
	}
	return nil
}

func rewind(poller *client.Poller, unfinished []*client.Delivery) (err error) {
	rewound := map[client.Queue]bool{}
	for _, m := range unfinished {
		if !rewound[m.Queue] {
			rewound[m.Queue] = true
			err = errors.Join(err, poller.Seek(m.Queue, m.Offset))
		}
	}
	return err
}

// Handle calls a guarded handler for a polled message, and again for as long as the
// message has to wait. If it returns an error, the message must not be committed.
func Handle(ctx context.Context, m *client.Delivery, guarded client.Handler) error {
	var err error
	for ctx.Err() == nil {
		err = guarded(ctx, m)
		if !errors.Is(err, ErrStoreDown) && !errors.Is(err, ErrTaken) && !errors.Is(err, ErrLeaseLost) {
			return err
		}
		_ = nap.For(ctx, pause)
	}
	return errors.Join(ctx.Err(), err)
}
