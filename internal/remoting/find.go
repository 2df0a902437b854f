package remoting

import (
	"bytes"
	"fmt"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxFoundCount  = 1024
	maxFoundBytes  = 8 << 20
	uniqueIDSearch = "_UNIQUE_KEY_QUERY"
)

func (s *session) findByKey(request *wire.Frame) error {
	args, header := request.Args(), request.Header
	topic := args.Text("topic")
	search := broker.KeySearch{
		Key: bytes.Clone(args.Bytes("key")), UniqueID: args.Bool(uniqueIDSearch),
		From: args.Int64("beginTimestamp"), To: args.Int64("endTimestamp"),
	}
	out := &broker.Messages{Host: s.host, MaxCount: min(max(int(args.Int32("maxNum")), 1), maxFoundCount), MaxBytes: maxFoundBytes}
	if err := args.Err(); err != nil {
		return err
	}

	s.search(header, func() result {
		if err := s.broker.FindByKey(out, topic, search); err != nil {
			return result{err: err}
		}
		if out.Count == 0 {
			return result{Answer: transport.Answer{Code: wire.QueryNotFound, Remark: fmt.Sprintf("no message of topic %.127q has the key %.100q in that time", topic, search.Key)}}
		}
		// They say how far the index lags behind the log. Ours never does, and clients ignore them.
		return result{Answer: transport.Answer{Body: out.Data, Fields: func(e *wire.Encoder) {
			e.Int("indexLastUpdateTimestamp", 0)
			e.Int("indexLastUpdatePhyoffset", 0)
		}}}
	})
	return nil
}

func (s *session) findAtPosition(request *wire.Frame) error {
	args := request.Args()
	position := args.Int64("offset")
	if err := args.Err(); err != nil {
		return err
	}
	s.conn.AwaitRoom()
	m, err := s.broker.FindAt(position)
	if err == nil {
		s.conn.Answer(request.Header, transport.Answer{Body: message.SetStoreHost(m, 0, s.host)})
	}
	return err
}
