package wire

import (
	"encoding/base64"
	"strconv"
	"strings"
)

// RecallHandle names a timed message. Clients read the broker out of it, so its
// form is RocketMQ's.
type RecallHandle struct {
	Topic, Broker string
	Due           int64
	UniqueID      string
}

func (h RecallHandle) String() string {
	return base64.URLEncoding.EncodeToString([]byte("v1 " + h.Topic + " " + h.Broker + " " + strconv.FormatInt(h.Due+1, 10) + " " + h.UniqueID))
}

// ParseRecallHandle is the reverse of String. Like RocketMQ, it takes a handle that has lost its padding.
func ParseRecallHandle(text string) (h RecallHandle, ok bool) {
	plain, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	parts := strings.SplitN(string(plain), " ", 5)
	if err != nil || len(parts) != 5 || parts[0] != "v1" {
		return h, false
	}
	afterDue, err := strconv.ParseInt(parts[3], 10, 64)
	return RecallHandle{parts[1], parts[2], afterDue - 1, parts[4]}, err == nil && afterDue > 0
}
