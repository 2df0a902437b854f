// Package harness runs the real apogee binary, Apache RocketMQ and a TCP proxy
// for tests and benchmarks, on loopback addresses.
//
// Whoever starts something stops it. The functions that take a testing.TB do
// that through Cleanup; the rest work without the testing package.
//
// The go command cannot see that a test depends on the sources of a binary
// that it builds, so run such tests with -count=1.
package harness
