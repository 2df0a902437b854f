package main

import (
	"testing"

	"github.com/apogeemq/apogee/examples/internal/demotest"
)

func TestSend(t *testing.T) {
	demotest.OnRealTime(t, send, `
Send: stored by broker-a
SendAsync: stored by broker-a
SendOneWay: written
received: asynchronous, one-way, synchronous
`)
}

func TestOrdered(t *testing.T) {
	demotest.OnFakeTime(t, ordered, `
the payment of order 1002 fails once, and its queue waits
order 1001: created, paid, shipped
order 1002: created, paid, shipped
order 1003: created, paid, shipped
`)
}

func TestTimed(t *testing.T) {
	demotest.OnFakeTime(t, timed, `
the order was paid, so its cancellation is recalled
after 1s: your basket is waiting
after 3s: the sale begins
`)
}

func TestTransaction(t *testing.T) {
	demotest.OnFakeTime(t, transaction, `
order 1: the producer says commit
order 2: the producer says rollback
order 3: the producer says unknown
order 1: received
order 3: the broker checks back, and hears commit
order 3: received
`)
}

func TestGroups(t *testing.T) {
	demotest.OnFakeTime(t, groups, `
clustering: of 8 messages ann got 4 and bob got 4
broadcast: of 8 messages ann got 8 and bob got 8
`)
}

func TestTags(t *testing.T) {
	demotest.OnFakeTime(t, tags, `
audit: created 20, paid 20, created 500, paid 500, refunded 500
accounts: paid 20, paid 500, refunded 500
fraud: paid 500, refunded 500
`)
}

func TestTracing(t *testing.T) {
	demotest.OnFakeTime(t, tracing, `
Pub: key order-1001, tag paid, 8 bytes, success true
SubBefore: key order-1001, after 0 retries
SubAfter: key order-1001, success true
`)
}
