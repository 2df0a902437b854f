package names

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/apogeemq/apogee/test/clients/driver"
	"github.com/apogeemq/apogee/test/harness"
)

const orderCount = 10

// orders numbers the steps of ten orders, and checks the order in which they come.
type orders struct {
	*scene
	reader         string
	sent, consumed [orderCount]int
}

// advance sends each order's next step, and returns the orders for which that failed.
func (o *orders) advance(producer string) (failed []int) {
	for order := range orderCount {
		m := driver.Message{Topic: "orders", Key: strconv.Itoa(order), Body: strconv.Itoa(o.sent[order])}
		if o.send(producer, driver.Ordered, m) == nil {
			o.sent[order]++
		} else {
			failed = append(failed, order)
		}
	}
	return failed
}

// check lets a step come again, since an offset may be older than the delivery, but never early.
func (o *orders) check() {
	o.Helper()
	o.receive(o.reader, func(d driver.Delivery) {
		var order, step int
		_, err := fmt.Sscan(d.Message.Key+" "+d.Message.Body, &order, &step)
		require.NoError(o, err)
		require.LessOrEqual(o, step, o.consumed[order], "a step of order %d has overtaken another", order)
		o.consumed[order] = max(o.consumed[order], step+1)
	}, func() bool { return o.consumed == o.sent })
}

type twoMasters struct {
	orders
	first, second *harness.NameServer
	a, b          *harness.Apogee
}

func startTwoMasters(t *testing.T, client stockClient) *twoMasters {
	c := &twoMasters{first: harness.ServeNameServer(t, "--warm-up", "0"), second: harness.ServeNameServer(t, "--warm-up", "0")}
	c.scene = newScene(t, client, c.first.Address, c.second.Address)
	c.a, c.b = c.master("broker-a"), c.master("broker-b")
	c.awaitRoute(c.first.Address, "orders", "broker-a", "broker-b")
	c.awaitRoute(c.second.Address, "orders", "broker-a", "broker-b")
	c.command(c.a, "topic create orders --queues 4 --ordered")
	c.reader = c.consumer("packers", "orders", true)
	return c
}

func surviveANameServerAndAMaster(t *testing.T, client stockClient) {
	t.Parallel()
	c := startTwoMasters(t, client)
	producer, reader := c.producer(), c.consumer("readers", "news", false)
	for range 10 {
		require.Empty(t, c.advance(producer))
	}
	c.check()
	require.Len(t, c.roundTrip(producer, reader, "news", 16), 2, "a topic made on first use is on both masters")

	// A new client has no route yet, and one of its name servers is dead.
	c.first.Kill()
	for _, p := range []string{producer, c.producer()} {
		require.Empty(t, c.advance(p))
		c.roundTrip(p, reader, "news", 16)
	}
	c.check()

	c.b.Kill()
	c.awaitRoute(c.second.Address, "orders", "broker-a")
	stuck := c.advance(producer)
	require.NotEmpty(t, stuck)
	require.Less(t, len(stuck), orderCount)
	informed := c.producer()
	require.Equal(t, stuck, c.advance(informed), "with the new route, the same orders wait")
	for _, p := range []string{producer, informed} {
		require.Len(t, c.roundTrip(p, reader, "news", 16), 1)
	}
	c.check()

	require.NoError(t, c.b.Restart(t.Context()))
	c.awaitRoute(c.second.Address, "orders", "broker-a", "broker-b")
	require.Empty(t, c.advance(c.producer()))
	// The first consumer waits 30 s for its pulls to the dead process, so another group reads it all.
	c.reader, c.consumed = c.consumer("auditors", "orders", true), [orderCount]int{}
	c.check()
}

func TestGoClientKeepsOrderWhileANameServerAndAMasterDie(t *testing.T) {
	surviveANameServerAndAMaster(t, harness.GoDriver)
}
