package bench

import (
	"strconv"
	"testing"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestConsumerAcceptsOnlyTheNextOffsets(t *testing.T) {
	for name, pull := range map[string]struct {
		code    wire.Code
		offsets []int64
		next    int
		valid   bool
	}{
		"in order":       {wire.Success, []int64{5, 6}, 7, true},
		"nothing new":    {wire.PullNotFound, nil, 5, true},
		"gap":            {wire.Success, []int64{5, 7}, 8, false},
		"repeat":         {wire.Success, []int64{4, 5}, 6, false},
		"skipped at end": {wire.Success, []int64{5}, 7, false},
		"filtered out":   {wire.PullRetryImmediately, nil, 9, false},
		"trimmed":        {wire.PullOffsetMoved, nil, 9, false},
	} {
		reply := wire.Frame{
			Header: wire.Header{Code: pull.code},
			Fields: []wire.Field{{Name: []byte("nextBeginOffset"), Value: []byte(strconv.Itoa(pull.next))}},
		}
		for _, offset := range pull.offsets {
			reply.Body = message.Append(reply.Body, &message.Message{Body: []byte("x")}, &message.Stamp{Topic: "t", QueueOffset: offset})
		}
		c := consumer{queues: []cursor{{next: 5}}}
		if err := c.advance(&reply, &delivery{}); (err == nil) != pull.valid {
			t.Errorf("%s: got error %v", name, err)
		}
	}
}
