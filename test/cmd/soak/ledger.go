//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/apogeemq/apogee/test/load"
)

// A body is a checksum, a number, and noise.
const (
	numberAt, noiseAt = 4, 12
	largestBody       = 4 << 10
	// unwanted is the number of a message that must never come.
	unwanted = 0
	// clockSlack allows for due times that the protocol cuts to milliseconds.
	clockSlack = 2 * time.Millisecond
)

var noise = load.Body(largestBody)

// ledger checks that what one flow sends comes back. It holds only the messages that are
// on their way, so its memory does not grow with the run. Its zero value is ready.
type ledger struct {
	mu   sync.Mutex
	open map[uint64]time.Time // When each is due.
	tally
}

type tally struct {
	sent, received, repeated uint64
	failed, lost, wrong      uint64
	firstFault               error
}

func (l *ledger) fault(counter *uint64, err error) {
	*counter++
	l.firstFault = cmp.Or(l.firstFault, err)
}

func bodyOf(number uint64) []byte {
	body := slices.Clone(noise[:noiseAt+rand.IntN(largestBody-noiseAt)])
	binary.BigEndian.PutUint64(body[numberAt:], number)
	binary.BigEndian.PutUint32(body, crc32.ChecksumIEEE(body[numberAt:]))
	return body
}

// numberOf returns unwanted for a damaged body too.
func numberOf(body []byte) uint64 {
	if len(body) < noiseAt || binary.BigEndian.Uint32(body) != crc32.ChecksumIEEE(body[numberAt:]) {
		return unwanted
	}
	return binary.BigEndian.Uint64(body[numberAt:])
}

// send enters a message first, since it may come before its send is answered.
func (l *ledger) send(due time.Time, send func(body []byte) error) {
	l.mu.Lock()
	if l.open == nil {
		l.open = map[uint64]time.Time{}
	}
	l.sent++
	number := l.sent
	l.open[number] = due
	l.mu.Unlock()

	if err := send(bodyOf(number)); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, number)
		l.fault(&l.failed, fmt.Errorf("send %d: %w", number, err))
	}
}

// receive strikes a message off. If it comes for the first time, its number must also pass check, which may be nil.
func (l *ledger) receive(body []byte, now time.Time, check func(number uint64) error) {
	number := numberOf(body)
	l.mu.Lock()
	defer l.mu.Unlock()
	due, open := l.open[number]
	switch {
	case number == unwanted || number > l.sent:
		l.fault(&l.wrong, errors.New("a message came that is damaged, was rolled back or was never sent"))
		return
	case !open:
		l.repeated++
		return
	case now.Add(clockSlack).Before(due):
		l.fault(&l.wrong, fmt.Errorf("message %d came %v early", number, due.Sub(now)))
	case check != nil:
		if err := check(number); err != nil {
			l.fault(&l.wrong, err)
		}
	}
	l.received++
	delete(l.open, number)
}

// writeOff counts all that was due before a time as lost, and returns how many are still on their way.
func (l *ledger) writeOff(before time.Time) (open int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for number, due := range l.open {
		if due.Before(before) {
			delete(l.open, number)
			l.fault(&l.lost, fmt.Errorf("message %d, due at %s, is lost", number, due.Format(time.TimeOnly)))
		}
	}
	return len(l.open)
}

func (l *ledger) total() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}
