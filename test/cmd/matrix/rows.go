//go:build linux

package main

import (
	"time"

	"github.com/apogeemq/apogee/internal/bench"
	"github.com/apogeemq/apogee/test/rig"
)

const (
	kibibyte = 1 << 10
	// largest leaves room for a message's properties within the brokers' 4 MiB.
	largest = 4<<20 - kibibyte

	// delay is how long timed and retried messages wait. It is not counted.
	delay = bench.RetryDelay
	// oneIn messages match a filter.
	oneIn = 100
	// members read a broadcast.
	members = 8
	// patience bounds a run that must go through a whole backlog.
	patience = 15 * time.Second
)

// feature is something that is done with messages. Each interface has its own way to do it, or none.
type feature int

const (
	sendSync feature = iota
	sendAsync
	sendOneWay
	sendBatch
	sendTimed
	sendTransactions
	read
	readOrdered
	readRetried
	readByTag
	readBySQL
	readBroadcast
	readTail
	lookup
	trace
)

// onlyReads says that sends are not timed, so a peer may fill its backlog without syncs.
func (f feature) onlyReads() bool { return f >= read && f != readTail }

// shape is the input of a row.
type shape struct {
	bench.SendConfig
	queues int
	// backlog is the messages that are stored for reading, for each second of a run.
	backlog   float64
	cold, tls bool
	setup
}

// setup is what a broker must be started with.
type setup struct{ accounts, replicated bool }

var usual = shape{SendConfig: bench.SendConfig{Connections: 4, InFlight: 64, BodySize: kibibyte, BatchSize: 1}, queues: rig.DefaultQueues, backlog: 30_000}

func (s shape) flow(connections, inFlight int) shape {
	s.Connections, s.InFlight = connections, inFlight
	return s
}

// sized bounds the bytes in flight and in a backlog.
func (s shape) sized(bytes int) shape {
	s.BodySize, s.InFlight, s.backlog = bytes, min(s.InFlight, 8<<20/bytes), min(s.backlog, float64(128<<20/bytes))
	return s
}

func (s shape) with(change func(*shape)) shape {
	change(&s)
	return s
}

type row struct {
	id, title string
	feature
	shape
}

// section is a table.
type section struct {
	title string
	ways  []*way
	rows  []*row
	note  string
}

var (
	protocols = []*way{remotingWay, grpcWay, kafkaWay, natsWay}
	lone      = usual.flow(1, 1)
	senders   = usual.flow(64, 1)
	deep      = usual.with(func(s *shape) { s.backlog *= 3 })
)

// sections are in the order of measuring. Many queues leave a peer slower, so they come last on those that are kept.
var sections = []*section{
	{
		title: "Features", ways: []*way{remotingWay, grpcWay, kafkaWay, clientWay, natsWay, commandWay, consoleWay},
		note: "The command line and the console are timed by the command or page, one at a time. Each command sends one message, or sends or reads a backlog. " +
			"By gRPC each message that is read costs a call and a share of a sync, and a retry two calls and two deliveries. " +
			"By Remoting a reader acknowledges nothing, and a retry is one call.",
		rows: []*row{
			{"sync", "Synchronous: 64 senders", sendSync, senders},
			{"async", "Asynchronous: 4 × 64 in flight", sendAsync, usual},
			{"one-way", "One-way, counted at the broker", sendOneWay, usual.flow(4, 256)},
			{"batch", "Batches of 32 × 128 B", sendBatch, usual.flow(4, 8).with(func(s *shape) { s.BodySize, s.BatchSize = 128, 32 })},
			{"ordered", "Ordered: a backlog read in order", readOrdered, usual},
			{"timed", "Timed: sent and released", sendTimed, usual},
			{"transactional", "Transactional: sent and committed", sendTransactions, usual},
			{"retried", "Retried: failed once and back", readRetried, usual.with(func(s *shape) { s.backlog /= 5 })},
			{"filtered", "Filtered by tag, 1 in 100: passed over", readByTag, usual},
			{"filtered-sql", "Filtered by SQL, 1 in 100: passed over", readBySQL, usual},
			{"broadcast", "Broadcast to 8: deliveries", readBroadcast, usual},
			{"lookup", "Lookup by key: 4 × 8 in flight", lookup, usual.flow(4, 8)},
			{"trace", "Trace: traced sends, or a journey", trace, senders},
		},
	},
	{title: "Size", ways: protocols, rows: []*row{
		{"size-16B", "Send 16 B", sendAsync, usual.sized(16)},
		{"size-16KiB", "Send 16 KiB", sendAsync, usual.sized(16 * kibibyte)},
		{"size-256KiB", "Send 256 KiB", sendAsync, usual.sized(256 * kibibyte)},
		{"size-4MiB", "Send 4 MiB", sendAsync, usual.sized(largest)},
		{"read-16B", "Read 16 B", read, usual.sized(16)},
		{"read-4MiB", "Read 4 MiB", read, usual.sized(largest)},
	}},
	{title: "Tail and backlog", ways: protocols, rows: []*row{
		{"tail", "Hot tail: send to receipt, median", readTail, lone},
		{"backlog-hot", "A backlog in the page cache", read, deep},
		{"backlog-cold", "A backlog on the disk", read, deep.with(func(s *shape) { s.cold = true })},
	}},
	{title: "Connections, one send in flight on each", ways: protocols, rows: []*row{
		{"connections-1", "1 connection", sendSync, lone},
		{"connections-500", "500 connections", sendSync, usual.flow(500, 1)},
		{"connections-5000", "5,000 connections", sendSync, usual.flow(5000, 1)},
	}},
	{
		title: "TLS", ways: protocols, note: "Kafka and NATS are measured in clear text, which favours them.",
		rows: []*row{{"tls", "TLS", sendAsync, usual.with(func(s *shape) { s.tls = true })}},
	},
	{title: "Queues", ways: protocols, rows: []*row{
		{"queues-1", "1 queue", sendAsync, usual.with(func(s *shape) { s.queues = 1 })},
		{"queues-500", "500 queues", sendAsync, usual.with(func(s *shape) { s.queues = 500 })},
		{"queues-10000", "10,000 queues", sendAsync, usual.with(func(s *shape) { s.queues = 10_000 })},
	}},
	{
		title: "Accounts", ways: protocols, note: "RocketMQ's proxy and NATS check no credentials, and Kafka only with TLS. NATS has no TLS. That favours them.",
		rows: []*row{
			{"accounts", "Accounts", sendAsync, usual.with(func(s *shape) { s.accounts = true })},
			{"accounts-tls", "Accounts and TLS", sendAsync, usual.with(func(s *shape) { s.accounts, s.tls = true, true })},
		},
	},
	{
		title: "Three nodes", ways: protocols, note: "RocketMQ is a synchronous master and its slave. The nodes of a system share one core and one disk.",
		rows: []*row{
			{"nodes-3", "Three nodes: 4 × 64 in flight", sendAsync, usual.with(func(s *shape) { s.replicated = true })},
			{"nodes-3-sync", "Three nodes: 64 senders", sendSync, senders.with(func(s *shape) { s.replicated = true })},
		},
	},
}
