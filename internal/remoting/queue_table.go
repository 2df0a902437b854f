package remoting

import (
	"encoding/json"
	"fmt"

	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// object is a JSON object of numbers, text and the like, which cannot fail to be encoded.
type object map[string]any

// queueTable is an offsetTable as Java writes it: with objects for keys, which is not JSON.
type queueTable []byte

func (t *queueTable) put(queue messageQueue, value any) {
	if len(*t) > 0 {
		*t = append(*t, ',')
	}
	*t = appendJSON(append(appendJSON(*t, queue), ':'), value)
}

// in returns an object that has the table, and other fields.
func (t *queueTable) in(others object) []byte {
	body := fmt.Appendf(nil, `{"offsetTable":{%s}`, []byte(*t))
	if len(others) == 0 {
		return append(body, '}')
	}
	return append(append(body, ','), appendJSON(nil, others)[1:]...)
}

func appendJSON(dst []byte, value any) []byte {
	text, _ := json.Marshal(value)
	return append(dst, text...)
}

// maxAnswerBody leaves room for the header.
const maxAnswerBody = wire.MaxFrameSize - 4096

func bounded(body []byte) transport.Answer {
	if len(body) > maxAnswerBody {
		return transport.Answer{Code: wire.SystemError, Remark: "the answer is larger than a client accepts; ask about one group and topic"}
	}
	return transport.Answer{Body: body}
}
