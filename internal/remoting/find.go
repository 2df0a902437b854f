package remoting

import (
	"bytes"
	"fmt"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	maxSearches    = 4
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

	// A search may read a lot from the disk, and the client's other requests should not wait.
	s.conn.AwaitRoom()
	s.searches <- struct{}{}
	s.searching.Go(func() {
		defer func() { <-s.searches }()
		answer := transport.Answer{Code: wire.QueryNotFound, Remark: fmt.Sprintf("no message of topic %.127q has the key %.100q in that time", topic, search.Key)}
		if err := s.broker.FindByKey(out, topic, search); err != nil {
			answer = s.refusal(header, err)
		} else if out.Count > 0 {
			answer = transport.Answer{Body: out.Data}
		}
		// They say how far the index lags behind the log. Ours never does, and clients ignore them.
		answer.Fields = func(e *wire.Encoder) {
			e.Int("indexLastUpdateTimestamp", 0)
			e.Int("indexLastUpdatePhyoffset", 0)
		}
		s.conn.Send(func(dst []byte) []byte { return answer.To(header, dst) })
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
	out := broker.Messages{Host: s.host, MaxCount: 1}
	if err := s.broker.FindAt(&out, position); err != nil {
		return err
	}
	answer := transport.Answer{Body: out.Data}
	if out.Count == 0 {
		answer = transport.Answer{Code: wire.SystemError, Remark: fmt.Sprintf("no message is at position %d: it has expired, its topic is deleted, or the id is from another broker", position)}
	}
	s.conn.Answer(request.Header, answer)
	return nil
}
