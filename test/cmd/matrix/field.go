//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

const (
	// runLimit ends a run that hangs.
	runLimit = 45 * time.Second
	// quickLevels make the first retries wait as long as the others that are timed.
	quickLevels = "1s 1s 1s 1s"
)

// entrant is a system as some cells need it.
type entrant struct {
	id systemID
	setup
}

func (c cell) entrant() entrant {
	e := entrant{c.system, c.row.setup}
	if c.system == kafka || c.system == natsID {
		e.accounts = false
	}
	return e
}

// field keeps each system from its first cell to its last, frozen between its turns.
type field struct {
	*options
	rig        *rig.Rig
	pending    []cell
	contenders map[entrant]*rig.Contender
	unfit      map[entrant]error // Why it could not be started, which is not tried twice.
}

func newField(o *options, r *rig.Rig, cells []cell) *field {
	return &field{options: o, rig: r, pending: cells, contenders: map[entrant]*rig.Contender{}, unfit: map[entrant]error{}}
}

// fetch builds and downloads: with every core, and outside any timed start.
func fetch(ctx context.Context, cells []cell) error {
	var errs []error
	for _, need := range []struct {
		by  string // The end of a cell's name.
		get func(context.Context) (string, error)
	}{
		{"/apogee", func(context.Context) (string, error) { return harness.Binary() }},
		{"/rocketmq", harness.RocketMQProxyClasspath}, {"/cli/rocketmq", mqadminClasspath},
		{"/kafka", harness.KafkaClasspath}, {"/nats", harness.NATSBinary},
	} {
		if slices.ContainsFunc(cells, func(c cell) bool { return strings.HasSuffix(c.String(), need.by) }) {
			_, err := need.get(ctx)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (f *field) system(e entrant) (s rig.System) {
	switch {
	case e.id == kafka:
		return f.rig.SecuredKafka()
	case e.id == natsID:
		return f.rig.NATS("fsync", harness.NATSConfig{Sync: true, Servers: e.nodes()})
	case e.id == rocketMQ:
		settings := map[string]string{"messageDelayLevel": quickLevels, "traceTopicEnable": "true"}
		if maps.Copy(settings, rig.FeatureSettings); e.accounts {
			maps.Copy(settings, rig.SignedSettings)
		}
		s = f.rig.ProxiedRocketMQ("fsync", harness.RocketMQConfig{
			Flush: harness.SyncFlush, Heap: f.rig.SharedHeap(), JVMFlags: rig.StockJVMFlags, Settings: settings, SyncSlave: e.replicated,
		})
	case e.replicated:
		s = f.rig.ThreeVoters()
	default:
		s = f.rig.Apogee("--delay-levels", quickLevels)
	}
	if e.accounts {
		s = rig.DemandingSignatures(s)
	}
	return s
}

func (s setup) nodes() int {
	if s.replicated {
		return 3
	}
	return 1
}

// next is done with the first pending cell.
func (f *field) next() {
	e := f.pending[0].entrant()
	f.pending = f.pending[1:]
	needed := slices.ContainsFunc(f.pending, func(c cell) bool { return c.entrant() == e })
	if c := f.contenders[e]; c != nil && (!c.IsJVM || !needed) {
		c.Stop()
	}
}

func (f *field) stop() {
	for _, c := range f.contenders {
		c.Stop()
	}
}

func (f *field) measure(ctx context.Context, c cell) outcome {
	var runs []bench.Result
	for range f.Runs {
		in, err := f.prepare(ctx, c.entrant())
		if err != nil {
			return failure(err)
		}
		in.Thaw()
		result, err := try(ctx, in, c, f.Duration)
		in.Freeze()
		if err != nil {
			if in.HasDied() {
				f.contenders[c.entrant()].Stop()
			}
			return failure(err)
		}
		runs = append(runs, result)
	}
	return outcomeOf(c, runs)
}

func (f *field) prepare(ctx context.Context, e entrant) (*rig.Instance, error) {
	if f.contenders[e] == nil {
		f.contenders[e] = &rig.Contender{System: f.system(e)}
	}
	c := f.contenders[e]
	if err := f.unfit[e]; err != nil {
		return nil, err
	}
	err := f.rig.Prepare(ctx, c, func(in *rig.Instance) error { return f.warm(ctx, in, e) })
	if err != nil && c.IsJVM {
		f.unfit[e] = err
	}
	return c.Current, err
}

// warm rehearses each feature that is pending once in each way, and then keeps sending.
func (f *field) warm(ctx context.Context, in *rig.Instance, e entrant) error {
	const rehearsal, round = 500 * time.Millisecond, 2 * time.Second
	if f.WarmUp == 0 {
		return nil
	}
	attempt := func(c cell, d time.Duration) {
		if _, err := try(ctx, in, c, d); err != nil {
			log.Printf("warming %s: %v", c, err) // If it lasts, the cell will say so.
		}
	}
	var sends []cell
	for _, c := range f.pending {
		if c.entrant() != e || c.way.byHand {
			continue
		}
		if c.section == sections[0] && c.row.feature > sendAsync || c.row.tls {
			attempt(c, rehearsal)
		}
		if !slices.ContainsFunc(sends, func(other cell) bool { return other.way == c.way }) {
			c.row = &row{id: "warm", feature: sendAsync, shape: usual}
			sends = append(sends, c)
		}
	}
	for i, began := 0, time.Now(); len(sends) > 0 && time.Since(began) < f.WarmUp && ctx.Err() == nil; i++ {
		attempt(sends[i%len(sends)], round)
	}
	return ctx.Err()
}

func try(ctx context.Context, in *rig.Instance, c cell, d time.Duration) (bench.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, runLimit+2*d)
	defer cancel()
	result, err := c.trial()(ctx, turn{in, c.row, c.system, d})
	if err == nil && result.Messages == 0 {
		err = fmt.Errorf("no message got through; refusals: %v", result.Failures)
	}
	return result, errors.Join(ctx.Err(), err)
}
