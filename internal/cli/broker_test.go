package cli_test

import (
	"strings"
	"testing"
)

func TestBrokerListHasTheAddressesOfALoneBroker(t *testing.T) {
	r := newRig(t)
	r.has(r.run("broker list"), "broker-a yes "+r.broker.Addr()+" "+strings.TrimPrefix(r.broker.URL(), "http://"))
}
