package remoting

import (
	"fmt"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

func (s *session) recall(request *wire.Frame) error {
	h, ok := wire.ParseRecallHandle(string(request.Field("recallHandle")))
	if !ok || h.Topic != string(request.Field("topic")) || h.Broker != s.broker.Name() {
		s.conn.Answer(request.Header, transport.Answer{
			Code: wire.IllegalOperation, Remark: fmt.Sprintf("the recall handle is not one that %s gave out for this topic; pass the one from the send's result", s.broker.Name()),
		})
		return nil
	}
	s.search(request.Header, func() result {
		commit, err := s.broker.Recall(h.Topic, h.UniqueID, h.Due)
		return result{transport.Answer{Fields: func(e *wire.Encoder) {
			e.Text("msgId", h.UniqueID)
			e.Text("MSG_REGION", s.broker.Region())
		}}, commit, err}
	})
	return nil
}
