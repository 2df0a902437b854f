//go:build linux

package main

import (
	"context"
	"errors"
	"math"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/load/natsload"
	"github.com/apogeemq/apogee/test/rig"
)

var natsWay = &way{id: "nats", name: "NATS", peer: natsID, peerName: "NATS", theirs: trials{
	sendSync: natsSend, sendAsync: natsSend, sendBatch: natsSend,
	sendOneWay: onStream(func(ctx context.Context, t turn, s *natsload.Stream, _ int64) (bench.Result, error) {
		return s.SendOneWay(ctx, t.sending())
	}),
	sendTimed: onStream(func(ctx context.Context, t turn, s *natsload.Stream, _ int64) (bench.Result, error) {
		return s.SendTimed(ctx, t.sending(), delay)
	}),
	read: natsDrain(1), readOrdered: natsDrain(1), readBroadcast: natsDrain(members),
	readByTag: onStream(func(ctx context.Context, t turn, s *natsload.Stream, stored int64) (bench.Result, error) {
		return t.reread(func() (bench.Result, error) { return s.Sift(ctx, stored) })
	}),
	readTail: onStream(func(ctx context.Context, t turn, s *natsload.Stream, _ int64) (bench.Result, error) {
		return s.Latency(ctx, t.probing())
	}),
	lookup: onStream(func(ctx context.Context, t turn, s *natsload.Stream, _ int64) (bench.Result, error) {
		return s.Lookup(ctx, t.sending())
	}),
	// It has retries too, but syncs nothing for them.
}}

// onStream fills the stream first, if the row only reads.
func onStream(run func(ctx context.Context, t turn, s *natsload.Stream, stored int64) (bench.Result, error)) trial {
	return func(ctx context.Context, t turn) (result bench.Result, err error) {
		target := natsload.Target{Address: t.NATS, Subjects: t.queues, Replicas: t.nodes(), Unsynced: t.onlyReads()}
		switch t.feature { // Subjects stand for tags and keys too.
		case readByTag:
			target.Subjects = oneIn
		case lookup:
			target.Subjects = math.MaxInt32
		}
		err = rig.Lend(ctx, t.Instance, func() (*natsload.Stream, error) { return natsload.Open(ctx, target) }, func(s *natsload.Stream) (err error) {
			if t.onlyReads() {
				result, err = s.Send(ctx, t.filling())
				if err = errors.Join(err, t.rest(ctx)); err != nil {
					return err
				}
			}
			result, err = run(ctx, t, s, result.Messages)
			return err
		})
		return result, err
	}
}

var natsSend = onStream(func(ctx context.Context, t turn, s *natsload.Stream, _ int64) (bench.Result, error) {
	return s.Send(ctx, t.sending())
})

func natsDrain(readers int) trial {
	return onStream(func(ctx context.Context, t turn, s *natsload.Stream, stored int64) (bench.Result, error) {
		return t.reread(func() (bench.Result, error) { return s.Drain(ctx, stored, readers) })
	})
}
