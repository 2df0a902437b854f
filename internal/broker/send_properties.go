package broker

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apogeemq/apogee/internal/message"
)

// MaxDelay is how far ahead a message may be due.
const MaxDelay = 40 * 24 * time.Hour

// timerProperties are the ways to time a message. The first that is set counts.
var timerProperties = [...]string{"DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS", "__STARTDELIVERTIME"}

// Indexes of timerProperties.
const (
	byLevel = iota
	bySeconds
	byMilliseconds
	byTime
	byONSTime
)

// wishes are what a message's properties ask of the broker.
type wishes struct {
	timers    [len(timerProperties)][]byte
	half      bool
	immunity  []byte // Seconds before a transaction's first check.
	requester []byte // The client that waits for a reply.
}

func (w *wishes) read(p message.Properties) {
	// Every wish needs a name with an L or an M, and the properties of most messages have neither.
	if bytes.IndexByte(p, 'L') < 0 && bytes.IndexByte(p, 'M') < 0 {
		return
	}
	for name, value := range p.All {
		switch string(name) {
		case "DELAY":
			w.timers[byLevel] = value
		case "TIMER_DELAY_SEC":
			w.timers[bySeconds] = value
		case "TIMER_DELAY_MS":
			w.timers[byMilliseconds] = value
		case "TIMER_DELIVER_MS":
			w.timers[byTime] = value
		case "__STARTDELIVERTIME":
			w.timers[byONSTime] = value
		case "TRAN_MSG":
			w.half, _ = strconv.ParseBool(string(value))
		case "CHECK_IMMUNITY_TIME_IN_SECONDS", "CheckImmunityTimeInSeconds":
			w.immunity = value
		case propertyRequester:
			w.requester = value
		}
	}
}

// due returns when the message should be delivered, or 0 for now.
func (b *Broker) due(w *wishes) (int64, error) {
	for way := range w.timers {
		if w.timers[way] == nil {
			continue
		}
		n, err := wholeNumber(timerProperties[way], w.timers[way])
		if err != nil {
			return 0, err
		}
		if n <= 0 {
			continue
		}
		wait := n
		switch way {
		case byLevel:
			wait = b.config.DelayLevels.delay(n).Milliseconds()
		case bySeconds:
			wait = min(n, math.MaxInt32) * 1000
		case byTime, byONSTime:
			wait = n - b.Now()
		}
		switch {
		case wait > MaxDelay.Milliseconds():
			return 0, fmt.Errorf("%w: %s=%d is more than 40 days ahead, which is the limit", ErrIllegalMessage, timerProperties[way], n)
		case wait <= 0:
			return 0, nil
		case way >= byTime:
			return n, nil
		}
		return b.after(time.Duration(wait) * time.Millisecond), nil
	}
	return 0, nil
}

func wholeNumber(property string, text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: its property %s is %.40q, and must be a whole number", ErrIllegalMessage, property, text)
	}
	return n, nil
}
