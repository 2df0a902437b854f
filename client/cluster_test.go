package client_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apogeemq/apogee/client"
)

func TestAChangeOfLeaderFailsNoSendAndRepeatsNone(t *testing.T) {
	for name, c := range map[string]struct {
		fault   func(*voter)
		longest time.Duration
	}{
		"stopped": {func(v *voter) { _ = v.Close() }, 500 * time.Millisecond},
		"frozen":  {func(v *voter) { v.frozen.Store(true) }, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				const keys, each = 8, 30
				s := &scene{T: t}
				voters, connect := startVoters(s)
				old, producer := awaitLeader(voters), connect()
				time.Sleep(5 * time.Second)
				var senders sync.WaitGroup
				for key := range keys {
					senders.Go(func() {
						for _, body := range numbered(0, each) {
							s.within(c.longest, func() {
								_, err := producer.Send(s.Context(), keyed(strconv.Itoa(key), body))
								s.failsWith(err, nil)
							})
							time.Sleep(10 * time.Millisecond)
						}
					})
				}
				time.Sleep(100 * time.Millisecond) // The fault meets sends on their way.
				c.fault(old)
				senders.Wait()

				r, err := producer.NewReader(s.Context(), client.ReaderConfig{Subscriptions: allOrders, Start: client.FromStart(), StopAtEnd: true})
				s.ok(err)
				bodies := map[string][]string{}
				for d, err := range r.All(s.Context()) {
					s.ok(err)
					bodies[d.OrderingKey] = append(bodies[d.OrderingKey], string(d.Body))
				}
				for key := range keys {
					s.equal(bodies[fmt.Sprint(key)], numbered(0, each))
				}
				old.frozen.Store(false)
			})
		})
	}
}
