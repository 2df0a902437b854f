package main

import (
	"time"

	"github.com/apogeemq/apogee/test/clients/driver"
)

const inboxSize = 4096

// inbox keeps what a listener is given until it is polled.
type inbox chan driver.Delivery

func newInbox() inbox { return make(inbox, inboxSize) }

//nolint:unparam // net/rpc serves only methods that return an error.
func (in inbox) Poll(_ driver.None, deliveries *[]driver.Delivery) error {
	select {
	case first := <-in:
		*deliveries = append(*deliveries, first)
	case <-time.After(driver.PollWait):
	}
	for range len(in) {
		*deliveries = append(*deliveries, <-in)
	}
	return nil
}
