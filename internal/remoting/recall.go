package remoting

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// recallHandle names a timed message. Clients read the broker out of it, so its
// form is RocketMQ's.
type recallHandle struct {
	topic, broker string
	due           int64
	uniqueID      string
}

func (h recallHandle) String() string {
	return base64.URLEncoding.EncodeToString([]byte("v1 " + h.topic + " " + h.broker + " " + strconv.FormatInt(h.due+1, 10) + " " + h.uniqueID))
}

func parseRecallHandle(text string) (h recallHandle, ok bool) {
	plain, err := base64.URLEncoding.DecodeString(text)
	parts := strings.SplitN(string(plain), " ", 5)
	if err != nil || len(parts) != 5 || parts[0] != "v1" {
		return h, false
	}
	afterDue, err := strconv.ParseInt(parts[3], 10, 64)
	return recallHandle{parts[1], parts[2], afterDue - 1, parts[4]}, err == nil && afterDue > 0
}

func (s *session) recall(request *wire.Frame) error {
	h, ok := parseRecallHandle(string(request.Field("recallHandle")))
	if !ok || h.topic != string(request.Field("topic")) || h.broker != s.broker.Name() {
		s.conn.Answer(request.Header, transport.Answer{
			Code: wire.IllegalOperation, Remark: fmt.Sprintf("the recall handle is not one that %s gave out for this topic; pass the one from the send's result", s.broker.Name()),
		})
		return nil
	}
	s.search(request.Header, func() result {
		commit, err := s.broker.Recall(h.topic, h.uniqueID, h.due)
		return result{transport.Answer{Fields: func(e *wire.Encoder) {
			e.Text("msgId", h.uniqueID)
			e.Text("MSG_REGION", region)
		}}, commit, err}
	})
	return nil
}
