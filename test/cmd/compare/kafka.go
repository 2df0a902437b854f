//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apogeemq/apogee/test/harness"
	"github.com/apogeemq/apogee/test/load/kafkaload"
	"github.com/apogeemq/apogee/test/report"
	"github.com/apogeemq/apogee/test/rig"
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

// kafkaRace holds the brokers of Kafka's table, which are frozen between their turns.
type kafkaRace struct {
	*lab
	apogee, peer rig.Contender
	// memory is the most that each broker had after a run, outside the page cache.
	memory map[*rig.Contender]float64
}

func (l *lab) kafka(ctx context.Context) (report.Table, error) {
	rows := slices.DeleteFunc(slices.Clone(kafkaRows), func(row kafkaRow) bool { return !l.wantsRow(row.id) })
	columns := slices.DeleteFunc(slices.Clone(kafkaColumns), func(c kafkaColumn) bool { return !l.wantsSystem(c.id) })
	if len(rows) == 0 || len(columns) == 0 {
		return report.Table{}, nil
	}
	race := &kafkaRace{lab: l, apogee: rig.Contender{System: l.Apogee()}, peer: rig.Contender{System: l.Kafka()}, memory: map[*rig.Contender]float64{}}
	defer race.apogee.Stop()
	defer race.peer.Stop()
	t := report.Table{Header: []string{"Kafka's protocol: records, and broker CPU for each"}, Notes: []string{fmt.Sprintf(
		"Apache Kafka %s: one KRaft node with its start script's heap and flags, warmed for %v; fsync is flush.messages=1. "+
			"Producers are idempotent, with acks=all. Runs last %v.", harness.KafkaVersion, l.WarmUp, race.runLength())}}
	for _, column := range columns {
		t.Header = append(t.Header, column.name)
	}
	t.Header = append(t.Header, "Against fsync", "Against no fsync", "Must reach", "And")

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

func (r *kafkaRace) brokerOf(column kafkaColumn) *rig.Contender {
	if column.id == apogeeID {
		return &r.apogee
	}
	return &r.peer
}

func (r *kafkaRace) startPeer(ctx context.Context, rows []kafkaRow) error {
	if _, err := harness.KafkaClasspath(ctx); err != nil {
		return err
	}
	return r.Prepare(ctx, &r.peer, func(in *rig.Instance) error { return r.warmPeer(ctx, in, rows) })
}

func (r *kafkaRace) warmPeer(ctx context.Context, in *rig.Instance, rows []kafkaRow) error {
	turn := r.WarmUp / time.Duration(3*len(rows))
	for i, began := 0, time.Now(); r.WarmUp > 0 && (i < len(rows) || time.Since(began) < r.WarmUp); i++ {
		// Mostly without fsync, where the compiler sees the most requests.
		column := kafkaColumns[2]
		if i%5 == 4 {
			column = kafkaColumns[1]
		}
		if _, err := tryKafka(ctx, in, rows[i%len(rows)], column, turn); err != nil {
			return err
		}
	}
	return nil
}

func (r *kafkaRace) addRow(ctx context.Context, t *report.Table, row kafkaRow, columns []kafkaColumn) error {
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
		cell := report.Absent
		if len(rates[column.id]) > 0 {
			medians[column.id] = report.Median(rates[column.id])
			cell = report.Rate(medians[column.id]) + ", " + report.Seconds(report.Median(costs[column.id]))
		}
		cells = append(cells, cell)
	}
	t.Add(append(cells, judgeKafka(medians, row.targets)...)...)
	return nil
}

// turn makes one run. Apogee starts afresh for each, since it would keep more data than the disk is given.
func (r *kafkaRace) turn(ctx context.Context, row kafkaRow, column kafkaColumn) (figures kafkaFigures, err error) {
	c := r.brokerOf(column)
	if !c.IsJVM {
		if c.Current, err = r.Start(ctx, c.System); err != nil {
			return figures, err
		}
		defer c.Stop()
	}
	c.Current.Thaw()
	defer c.Current.Freeze()
	if figures, err = tryKafka(ctx, c.Current, row, column, r.runLength()); err != nil {
		return figures, err
	}
	r.memory[c] = max(r.memory[c], float64(figures.memory.Anonymous))
	logRun(row.id, column.name, report.Seconds(figures.cpuEach), figures.Result)
	return figures, nil
}

func (r *kafkaRace) addMemory(t *report.Table, columns []kafkaColumn) {
	cells, bytes := []string{"Memory outside the page cache, the most after any run"}, map[string]float64{}
	for _, column := range columns {
		bytes[column.id] = r.memory[r.brokerOf(column)]
		cells = append(cells, report.Bytes(bytes[column.id]))
	}
	t.Add(append(cells, judgeKafka(bytes, []target{ratioTarget{noFsyncID, atMost(0.1)}})...)...)
}

func judgeKafka(figures map[string]float64, targets []target) []string {
	cells := []string{ratioCell(figures, fsyncID), ratioCell(figures, noFsyncID), report.Absent, report.Absent}
	for i, target := range targets {
		cells[2+i] = target.cell(figures)
	}
	return cells
}

// tryKafka makes one run on a fresh topic.
func tryKafka(ctx context.Context, in *rig.Instance, row kafkaRow, column kafkaColumn, d time.Duration) (kafkaFigures, error) {
	topic, err := kafkaload.Open(ctx, kafkaload.Target{Address: in.Kafka, Partitions: rig.DefaultQueues, Settings: column.settings})
	if err != nil {
		return kafkaFigures{}, err
	}
	figures, err := row.run(ctx, in, topic, d)
	return figures, errors.Join(err, topic.Close(ctx), in.Settle(ctx))
}
