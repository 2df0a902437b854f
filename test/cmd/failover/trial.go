//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/test/harness"
)

const (
	trialTimeout = 4 * time.Minute
	// calm is how long all must go well before the fault, and after it.
	calm = 2 * time.Second
)

var faults = map[string]func(context.Context, *harness.Member) error{
	"kill":    func(_ context.Context, m *harness.Member) error { m.Kill(); return nil },
	"restart": func(ctx context.Context, m *harness.Member) error { return m.Restart(ctx) },
	"freeze":  func(_ context.Context, m *harness.Member) error { m.Freeze(); return nil },
	"stop":    func(ctx context.Context, m *harness.Member) error { return m.Terminate(ctx) },
}

// trial is one fault in a fresh group, with all the clients at once.
type trial struct {
	*options
	root, fault, routes string
}

// scene is the group before the fault.
type scene struct {
	root      string // A directory that lasts for all trials.
	leader    *harness.Member
	survivors []*harness.Member
}

func (t trial) run(ctx context.Context) (_ []outcome, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	s, dir := scene{root: t.root}, filepath.Join(t.root, "group")
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	balancer, err := harness.StartProxy(ctx, harness.ProxyConfig{})
	if err != nil {
		return nil, err
	}
	defer balancer.Close()
	flags := map[string][]string{"spare": {"--spare-route"}, "shared": {"--advertise", balancer.Addr()}}[t.routes]
	group, err := harness.StartGroup(ctx, harness.GroupConfig{Dir: dir, Voters: 3, Flags: flags})
	if err != nil {
		return nil, err
	}
	defer group.Kill()
	if s.leader, err = harness.Leader(ctx, group.Members...); err != nil {
		return nil, err
	}
	s.survivors = group.Others(s.leader)
	// The worst case: every client is on the leader.
	balancer.SetTarget(s.leader.Broker, s.survivors[0].Broker, s.survivors[1].Broker)
	outcomes, err := t.watch(ctx, s)
	if err != nil {
		for _, m := range group.Members {
			log.Printf("logs of the last run of %s:\n%s", m.IP, m.Logs())
		}
	}
	return outcomes, err
}

func (t trial) watch(ctx context.Context, s scene) ([]outcome, error) {
	// All are built before any starts, so that their routes are of one age.
	var subjects []subject
	for _, name := range t.Clients {
		c, err := subjectsByName[name](ctx, s)
		if err != nil {
			return nil, fmt.Errorf("start %s: %w", name, err)
		}
		defer c.close()
		subjects = append(subjects, c)
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var probes []*probe
	for i, c := range subjects {
		p, err := startProbe(ctx, &running, t.Clients[i], c, s)
		if err != nil {
			return nil, fmt.Errorf("start %s: %w", t.Clients[i], err)
		}
		probes = append(probes, p)
	}

	if err := awaitCalm(ctx, probes); err != nil {
		return nil, err
	}
	for _, p := range probes {
		p.begin()
	}
	if err := faults[t.fault](ctx, s.leader); err != nil {
		return nil, err
	}
	if err := awaitCalm(ctx, probes); err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(probes))
	for i, p := range probes {
		outcomes[i] = p.seen()
	}
	return outcomes, nil
}

// awaitCalm returns once every probe has been well for a while.
func awaitCalm(ctx context.Context, probes []*probe) error {
	var trouble error
	for since := time.Now(); time.Since(since) < calm; {
		if nap.For(ctx, 20*time.Millisecond) != nil {
			return errors.Join(ctx.Err(), trouble)
		}
		for _, p := range probes {
			if err := p.trouble(); err != nil {
				since, trouble = time.Now(), err
			}
		}
	}
	return nil
}
