//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/kafkaload"
)

// kafkaColumn is a system in Kafka's table. Syncing is a setting of the topic,
// so one JVM serves both of Kafka's columns.
type kafkaColumn struct {
	id, name string
	settings map[string]string
}

var kafkaColumns = []kafkaColumn{
	{id: apogeeID, name: "Apogee"},
	{id: fsyncID, name: "Kafka, fsync", settings: map[string]string{"flush.messages": "1"}},
	{id: noFsyncID, name: "Kafka, no fsync"},
}

// apacheKafka is one node with the heap and flags of its start script.
func (l *lab) apacheKafka() system {
	// Otherwise the data of past runs stays for a minute.
	settings := map[string]string{"log.segment.delete.delay.ms": "0", "log.initial.task.delay.ms": "0"}
	return system{name: "Kafka", isJVM: true, launch: func(ctx context.Context, dir string) (running, error) {
		k, err := harness.StartKafka(ctx, harness.KafkaConfig{Dir: dir, JVMFlags: harness.StockKafkaJVM, Settings: settings, Prefix: l.pinned()})
		if err != nil {
			return running{}, err
		}
		return running{kafka: k.Addr, processes: []*harness.Process{k.Process}}, nil
	}}
}

// kafkaRace holds the brokers of Kafka's table, which are frozen between their turns.
type kafkaRace struct {
	*lab
	apogee, peer contender
	// memory is the most that each broker had after a run, outside the page cache.
	memory map[*contender]float64
}

func (l *lab) kafka(ctx context.Context) (table, error) {
	rows := slices.DeleteFunc(slices.Clone(kafkaRows), func(row kafkaRow) bool { return !l.wantsRow(row.id) })
	columns := slices.DeleteFunc(slices.Clone(kafkaColumns), func(c kafkaColumn) bool { return !l.wantsSystem(c.id) })
	if len(rows) == 0 || len(columns) == 0 {
		return table{}, nil
	}
	race := &kafkaRace{lab: l, apogee: contender{system: l.apogee()}, peer: contender{system: l.apacheKafka()}, memory: map[*contender]float64{}}
	defer race.apogee.stop()
	defer race.peer.stop()
	t := table{header: []string{"Kafka's protocol: records, and broker CPU for each"}, notes: []string{fmt.Sprintf(
		"Apache Kafka %s: one KRaft node with its start script's heap and flags, warmed for %v; fsync is flush.messages=1. "+
			"Producers are idempotent, with acks=all. Runs last %v.", harness.KafkaVersion, l.WarmUp, race.runLength())}}
	for _, column := range columns {
		t.header = append(t.header, column.name)
	}
	t.header = append(t.header, "Against fsync", "Against no fsync", "Must reach", "And")

	if l.wantsSystem(fsyncID) || l.wantsSystem(noFsyncID) {
		if err := race.startPeer(ctx, rows); err != nil {
			return t, fmt.Errorf("prepare Kafka: %w", err)
		}
	}
	for _, row := range rows {
		if err := race.addRow(ctx, &t, row, columns); err != nil {
			return t, fmt.Errorf("%s: %w", row.title, err)
		}
	}
	race.addMemory(&t, columns)
	return t, nil
}

// runLength is half of the other tables', as batches fill a disk several times as fast.
func (r *kafkaRace) runLength() time.Duration { return r.Duration / 2 }

func (r *kafkaRace) brokerOf(column kafkaColumn) *contender {
	if column.id == apogeeID {
		return &r.apogee
	}
	return &r.peer
}

// startPeer warms Kafka on both cores, for the reason that warm gives.
func (r *kafkaRace) startPeer(ctx context.Context, rows []kafkaRow) (err error) {
	if _, err := harness.KafkaClasspath(ctx); err != nil {
		return err
	}
	if r.peer.current, err = r.start(ctx, r.peer.system); err != nil {
		return err
	}
	in := r.peer.current
	defer in.freeze()
	log.Printf("warming %s for %v", in.name, r.WarmUp)
	if err := in.pin(ctx, r.brokerCore, r.loadCore); err != nil {
		return err
	}
	turn := r.WarmUp / time.Duration(3*len(rows))
	for i, began := 0, time.Now(); r.WarmUp > 0 && (i < len(rows) || time.Since(began) < r.WarmUp); i++ {
		// Mostly without fsync, where the compiler sees the most requests.
		column := kafkaColumns[2]
		if i%5 == 4 {
			column = kafkaColumns[1]
		}
		if _, err := in.tryKafka(ctx, rows[i%len(rows)], column, turn); err != nil {
			return err
		}
	}
	return in.pin(ctx, r.brokerCore)
}

func (r *kafkaRace) addRow(ctx context.Context, t *table, row kafkaRow, columns []kafkaColumn) error {
	rates, costs := map[string][]float64{}, map[string][]float64{}
	for run := range r.Runs {
		for i := range columns {
			column := columns[(run+i)%len(columns)] // Nobody always follows the same system.
			if row.fetches && column.id == fsyncID {
				continue
			}
			figures, err := r.turn(ctx, row, column)
			if err != nil {
				return fmt.Errorf("%s: %w", column.name, err)
			}
			rates[column.id], costs[column.id] = append(rates[column.id], figures.Rate), append(costs[column.id], figures.cpuEach)
		}
	}
	cells, medians := []string{row.title}, map[string]float64{}
	for _, column := range columns {
		cell := absent
		if len(rates[column.id]) > 0 {
			medians[column.id] = median(rates[column.id])
			cell = formatRate(medians[column.id]) + ", " + formatSeconds(median(costs[column.id]))
		}
		cells = append(cells, cell)
	}
	t.add(append(cells, judgeKafka(medians, row.targets)...)...)
	return nil
}

// turn makes one run. Apogee starts afresh for each, since it would keep more data than the disk is given.
func (r *kafkaRace) turn(ctx context.Context, row kafkaRow, column kafkaColumn) (figures kafkaFigures, err error) {
	c := r.brokerOf(column)
	if !c.isJVM {
		if c.current, err = r.start(ctx, c.system); err != nil {
			return figures, err
		}
		defer c.stop()
	}
	c.current.thaw()
	defer c.current.freeze()
	if figures, err = c.current.tryKafka(ctx, row, column, r.runLength()); err != nil {
		return figures, err
	}
	r.memory[c] = max(r.memory[c], float64(figures.memory.anonymous))
	logRun(row.id, column.name, formatSeconds(figures.cpuEach), figures.Result)
	return figures, nil
}

func (r *kafkaRace) addMemory(t *table, columns []kafkaColumn) {
	cells, bytes := []string{"Memory outside the page cache, the most after any run"}, map[string]float64{}
	for _, column := range columns {
		bytes[column.id] = r.memory[r.brokerOf(column)]
		cells = append(cells, formatBytes(bytes[column.id]))
	}
	t.add(append(cells, judgeKafka(bytes, []target{ratioTarget{noFsyncID, atMost(0.1)}})...)...)
}

func judgeKafka(figures map[string]float64, targets []target) []string {
	cells := []string{ratioCell(figures, fsyncID), ratioCell(figures, noFsyncID), absent, absent}
	for i, target := range targets {
		cells[2+i] = target.cell(figures)
	}
	return cells
}

// tryKafka makes one run on a fresh topic.
func (in *instance) tryKafka(ctx context.Context, row kafkaRow, column kafkaColumn, d time.Duration) (kafkaFigures, error) {
	topic, err := kafkaload.Open(ctx, kafkaload.Target{Addr: in.kafka, Partitions: defaultQueues, Settings: column.settings})
	if err != nil {
		return kafkaFigures{}, err
	}
	figures, err := row.run(ctx, in, topic, d)
	return figures, errors.Join(err, topic.Close(ctx), in.settle(ctx))
}
