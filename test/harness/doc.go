// Package harness runs programs for tests and benchmarks, on loopback addresses:
// the real apogee binary, alone or as a group; Apache RocketMQ, Apache Kafka and
// NATS; and the drivers of stock clients. It also has a TCP proxy that can fail
// as a network does, and a bare Remoting connection.
//
// Whoever starts something stops it. The functions that take a testing.TB do
// that through Cleanup; the rest work without the testing package.
//
// The go command cannot see that a test depends on the sources of a binary
// that it builds, so run such tests with -count=1.
package harness
