package nameserver

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strconv"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// maxVersionSize is many times a dataVersion.
const maxVersionSize = 4 << 10

// Open starts a session of the separate name server.
func (r *Registry) Open(c *transport.Conn) transport.Session {
	return &session{&visitor{registry: r, conn: c}, c}
}

// visitor is a connection to a registry: a client's, or a broker's, whose
// registration ends with it.
type visitor struct {
	registry   *Registry
	conn       *transport.Conn
	registered bool
	voucher    *voucher
}

func (v *visitor) route(topic string) (*Route, error) {
	return v.registry.route(topic, v.conn.Remote.Addr())
}

// cluster lets a broker ask on behalf of one of its clients.
func (v *visitor) cluster(request *wire.Frame) *Cluster {
	client, err := netip.ParseAddr(string(request.Field("client")))
	if err != nil || !v.isBroker() {
		client = v.conn.Remote.Addr()
	}
	return v.registry.cluster(client)
}

func (v *visitor) hear(reply *wire.Frame) {
	if v.voucher != nil {
		v.registry.vouchers.hear(v.voucher, reply)
	}
}

func (v *visitor) topics() []string { return v.registry.topics() }

func (v *visitor) Close() {
	if v.voucher != nil {
		v.registry.vouchers.remove(v.voucher)
	}
	if v.registered {
		v.registry.withdraw(func(_ *group, m *member) bool { return m.via == v })
	}
}

func (v *visitor) other(request *wire.Frame) transport.Answer {
	name, address := string(request.Field("brokerName")), string(request.Field("brokerAddr"))
	switch request.Code {
	case wire.RegisterBroker:
		return v.register(request)
	case wire.QueryDataVersion:
		return v.compareVersion(name, address, request.Body)
	case wire.OfferVouching:
		if v.voucher == nil {
			v.voucher = v.registry.vouchers.add(name, v.conn)
		}
	case wire.BrokerHeartbeat:
		v.registry.renew(name, address, v)
	case wire.UnregisterBroker:
		// A broker that was refused says goodbye too.
		v.registry.withdraw(func(g *group, m *member) bool { return g.id == 0 && g.name == name && m.address == address })
	case wire.DeleteTopicInNameServer:
		v.registry.deleteTopic(string(request.Field("topic")), string(request.Field("clusterName")))
	case wire.PutSetting, wire.GetSetting, wire.DeleteSetting:
		return answerSetting(request)
	default:
		return refuseTool(request.Code)
	}
	return transport.Answer{}
}

func (v *visitor) register(request *wire.Frame) transport.Answer {
	var master member
	r, err := parseRegistration(request)
	if err == nil {
		r.via, v.registered = v, true
		master, err = v.registry.register(r)
	}
	if err != nil {
		v.registry.complaints.Do(func() { v.registry.log.Warn("refusing a registration", "from", v.conn.Remote.String(), "error", err) })
		if errors.Is(err, errRegistryFull) {
			v.conn.Refused("registrations")
		}
		if errors.Is(err, ErrNameTaken) {
			return transport.Answer{Code: wire.NoPermission, Remark: err.Error()}
		}
		return transport.Answer{Code: wire.SystemError, Remark: err.Error()}
	}
	return transport.Answer{Fields: func(e *wire.Encoder) {
		e.Text(ownField, "true")
		// Apache's slaves learn here whom to copy.
		if r.id != masterID && master.replication != "" {
			e.Text("masterAddr", master.address)
			e.Text("haServerAddr", master.replication)
		}
	}}
}

func (v *visitor) compareVersion(name, address string, body []byte) transport.Answer {
	var theirs dataVersion
	if len(body) > maxVersionSize || json.Unmarshal(body, &theirs) != nil {
		return transport.Answer{Code: wire.SystemError, Remark: "the body must be a data version as JSON"}
	}
	var answer transport.Answer
	ours, own := v.registry.renew(name, address, v)
	if ours != nil {
		answer = transport.JSON(ours)
	}
	answer.Fields = func(e *wire.Encoder) { e.Text("changed", strconv.FormatBool(!own || *ours != theirs)) }
	return answer
}
