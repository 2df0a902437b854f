//go:build linux

package main

import (
	"context"
	"slices"
	"strings"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/rig"
)

// What --systems calls them.
const (
	apogeeID      = "apogee"
	fsyncID       = "fsync"
	noFsyncID     = "no-fsync"
	natsFsyncID   = "nats-fsync"
	natsNoFsyncID = "nats-no-fsync"
)

var peerHeadings = map[string]string{fsyncID: "fsync", noFsyncID: "no fsync", natsFsyncID: "NATS, fsync", natsNoFsyncID: "NATS, no fsync"}

func (o *options) wantsRocketMQ() bool {
	isOthers := func(row string) bool { return !strings.HasPrefix(row, "kafka-") }
	return (o.wantsSystem(fsyncID) || o.wantsSystem(noFsyncID)) && slices.ContainsFunc(o.Rows, isOthers)
}

func (o *options) wantsNATS() bool {
	return (o.wantsSystem(natsFsyncID) || o.wantsSystem(natsNoFsyncID)) && o.wantsSuite(plainSuite)
}

func (o *options) wantsSuite(s suite) bool {
	return slices.ContainsFunc(s.workloads, func(w workload) bool { return o.wantsRow(w.id) })
}

// fetch builds and downloads: with every core, and outside any timed start.
func (o *options) fetch(ctx context.Context) (err error) {
	if o.wantsSystem(apogeeID) {
		_, err = harness.Binary()
	}
	if err == nil && o.wantsRocketMQ() {
		_, err = harness.RocketMQClasspath(ctx)
	}
	if err == nil && o.wantsSystem(fsyncID) && o.wantsSuite(grpcSuite) {
		_, err = harness.RocketMQProxyClasspath(ctx)
	}
	if err == nil && o.wantsNATS() {
		_, err = harness.NATSBinary(ctx)
	}
	return err
}

// contender is a column of a suite's table.
type contender struct {
	id string
	rig.Contender
}

func (l *lab) contenders(s suite) (all []*contender) {
	for _, id := range append([]string{apogeeID}, s.peers...) {
		system := l.system(id, s)
		if s.signed {
			system = rig.DemandingSignatures(system)
		}
		if l.wantsSystem(id) {
			all = append(all, &contender{id, rig.Contender{System: system}})
		}
	}
	return all
}

func (l *lab) system(id string, s suite) rig.System {
	config := harness.RocketMQConfig{Flush: harness.SyncFlush, Heap: l.SharedHeap(), JVMFlags: rig.StockJVMFlags, Settings: s.settings, SyncSlave: s.replicated}
	switch id {
	case apogeeID:
		if s.replicated {
			return l.ThreeVoters()
		}
		return l.Apogee()
	case natsFsyncID:
		return l.NATS("fsync", harness.NATSConfig{Sync: true})
	case natsNoFsyncID:
		return l.NATS("no fsync", harness.NATSConfig{})
	case noFsyncID:
		config.Flush = harness.AsyncFlush
	}
	if s.proxied {
		return l.ProxiedRocketMQ(peerHeadings[id], config)
	}
	return l.RocketMQ(peerHeadings[id], config)
}
