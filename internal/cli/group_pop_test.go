package cli_test

import (
	"strings"
	"testing"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/wire"
)

// receiveSome takes what it can of topic orders for group billing, and stays a member.
func (r *rig) receiveSome() {
	r.Helper()
	socket, err := r.broker.Dial(r.Context(), "tcp", r.broker.Addr())
	r.must(err)
	r.Cleanup(func() { socket.Close() })
	e := wire.Begin(nil, wire.Header{Code: wire.Pop, Version: wire.Version})
	for name, value := range map[string]string{"consumerGroup": "billing", "topic": "orders", "maxMsgNums": "32", "invisibleTime": "3600000", "initMode": "0"} {
		e.Text(name, value)
	}
	_, err = socket.Write(e.End(nil))
	r.must(err)
	var reply wire.Frame
	if r.must(new(wire.Stream).Read(socket, &reply)); reply.Code != wire.Success {
		r.Fatalf("code %d: %s", reply.Code, reply.Remark)
	}
}

func TestPerMessageGroupIsShownWithWhatIsInFlight(t *testing.T) {
	r := newRig(t)
	r.run("topic create orders --queues 1")
	r.run("group set billing --ordered")
	r.run("group set billing --max-retries 3")
	r.pipe(numbers(0, 5), "send orders")
	r.receiveSome()

	r.has(r.run("group list"), "online, ordered 1 5")
	r.has(r.run("group members billing"), "all (1 in flight)")
	lag := r.run("group lag billing")
	if r.has(lag, "IN FLIGHT RETRYING WAITING", "with 1 in flight"); !strings.Contains(strings.Join(strings.Fields(lag), " "), " 1 0 4 ") {
		t.Errorf("the counts are missing from:\n%s", lag)
	}
	r.run("group skip billing orders --queue 0 --offset 0 --yes")
	r.run("group set billing --no-ordered")
	if g := objects[admin.Group](r, "group list")[0]; g.Ordered || g.Lag != 4 || g.DeadLetters != 1 || g.InFlight != 0 {
		t.Errorf("got %+v", g)
	}
}
