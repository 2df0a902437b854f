package nameserver

import (
	"errors"
	"fmt"
	"time"

	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/wire"
)

// maxQuestionSize is many times the requests that clients make of a name server.
const maxQuestionSize = 16 << 10

// Admission says whom a separate name server serves besides the cluster's members.
// It has no accounts: its brokers check its clients.
type Admission struct {
	// AnyBroker lets everyone register, and Brokers those at these addresses.
	AnyBroker bool
	Brokers   door.Ranges
	// AnyClient serves everyone until a broker with accounts has come, and Clients
	// those at these addresses always.
	AnyClient bool
	Clients   door.Ranges
}

var errNobodyVouches = errors.New("no broker with accounts is connected to this name server, so it cannot check credentials; " +
	"ask another, or name the clients' addresses in its --clients")

func isBrokersRequest(code wire.Code) bool {
	return code == wire.RegisterBroker || code == wire.UnregisterBroker || code == wire.BrokerHeartbeat || code == wire.QueryDataVersion
}

func (v *visitor) isBroker() bool {
	a := &v.registry.admission
	return v.conn.IsMember() || a.AnyBroker || a.Brokers.Contains(v.conn.Remote.Addr())
}

func (v *visitor) judge(q question) (verdict, error) {
	a, allowed := &v.registry.admission, verdict{Topics: q.Topics}
	switch code := q.Request.Code; {
	case v.conn.IsMember(), code != wire.OfferVouching && v.isBroker():
		return allowed, nil
	case code == wire.OfferVouching, isBrokersRequest(code):
		v.registry.complaints.Do(func() {
			v.registry.log.Warn("refusing a broker that has no cluster secret and is not in --apache-brokers", "from", q.Client.String())
		})
		return verdict{Refusal: fmt.Sprintf("a broker needs the cluster's secret, or its address %s in this name server's --apache-brokers", q.Client)}, nil
	case a.Clients.Contains(q.Client), a.AnyClient && !v.registry.vouchers.anyHasCome():
		return allowed, nil
	case sizeOf(q.Request) > maxQuestionSize:
		return verdict{Refusal: fmt.Sprintf("a request to a name server has %d bytes at most", maxQuestionSize)}, nil
	}
	return v.askBrokers(q)
}

func (v *visitor) askBrokers(q question) (said verdict, err error) {
	v.conn.Flush()
	began := time.Now()
	if late := v.registry.checks.inTurn(askerOf(v.conn.Account(), q.Client), func() { said, err = v.registry.vouchers.ask(q, began) }); late != nil {
		v.conn.Refused("credential-checks")
		return said, late
	}
	return said, err
}

func sizeOf(request *wire.Frame) int {
	const perField = 32
	size := len(request.Remark) + len(request.Body)
	for _, field := range request.Fields {
		size += perField + len(field.Name) + len(field.Value)
	}
	return size
}
