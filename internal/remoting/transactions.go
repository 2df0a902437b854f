package remoting

import (
	"bytes"
	"fmt"
	"net/netip"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

var outcomes = map[int32]broker.Outcome{0: broker.Undecided, wire.TransactionCommit: broker.Committed, wire.TransactionRollback: broker.RolledBack}

func (s *session) endTransaction(request *wire.Frame) error {
	args := request.Args()
	group, position, said := args.Text("producerGroup"), args.Int64("commitLogOffset"), args.Int32("commitOrRollback")
	if err := args.Err(); err != nil {
		return err
	}
	outcome, known := outcomes[said]
	if !known {
		return fmt.Errorf("%w: commitOrRollback is %d, and must be 8 to commit, 12 to roll back or 0", wire.ErrBadField, said)
	}
	commit, err := s.broker.Settle(position, group, outcome)
	return s.acknowledge(request, commit, err)
}

// Address implements broker.Producer.
func (s *session) Address() netip.AddrPort { return s.conn.Remote }

// CheckTransaction implements broker.Producer. Any client may name any producer group.
func (s *session) CheckTransaction(half message.Stored) bool {
	if !s.sees(auth.OnTopic(auth.Publish, string(half.Topic()))) {
		return false
	}
	return s.tell(wire.CheckTransaction, message.SetStoreHost(bytes.Clone(half), 0, s.host), func(e *wire.Encoder) {
		uniqueID := half.Properties().Get(message.PropertyUniqueID)
		e.Int("tranStateTableOffset", 0)
		e.Int("commitLogOffset", half.Position())
		e.Bytes("msgId", uniqueID)
		e.Bytes("transactionId", uniqueID)
		e.Bytes("offsetMsgId", message.AppendID(nil, s.host, half.Position()))
		e.Bytes("topic", half.Topic())
		e.Text("bname", s.broker.Name())
	})
}
