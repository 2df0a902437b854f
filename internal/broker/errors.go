package broker

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// The kinds of refusal, for front ends to turn into their own codes. An error of
// no kind is the broker's own failure.
var (
	ErrInvalid        = refusal.ErrInvalid
	ErrIllegalMessage = errors.New("illegal message")
	ErrForbidden      = refusal.ErrForbidden
	ErrLimit          = refusal.ErrLimit
	ErrNoTopic        = errors.New("no such topic")
	ErrNoGroup        = errors.New("no such group")
	ErrExists         = errors.New("exists already")
	ErrNoQueue        = errors.New("no such queue")
	ErrNoSubscription = errors.New("no such subscription")
	ErrHeartbeatDue   = errors.New("the subscription is newer than the last heartbeat")
	ErrNoMessage      = refusal.ErrNoMessage
	ErrTooLate        = refusal.ErrTooLate
	ErrOutOfRange     = errors.New("the offset is outside the queue")
	ErrOutOfSequence  = refusal.ErrOutOfSequence
	ErrOldEpoch       = refusal.ErrOldEpoch
	ErrOffline        = errors.New("the client cannot be reached")
	ErrQuotaFull      = errors.New("the quota for timed, retried and transactional messages is full")
	ErrDiskFull       = errors.New("the broker's disk is full; sends resume by themselves when it has room")
	ErrResizing       = errors.New("takes no sends while it is resized") // Comes with ErrForbidden.
	ErrUnavailable    = store.ErrReadOnly
	ErrSearchTooWide  = store.ErrSearchTooWide
)

func switchedOff(group string) error {
	return fmt.Errorf("%w: group %s is switched off; set its consumeEnable", ErrForbidden, group)
}

func unreadable(topic string) error {
	return fmt.Errorf("%w: topic %s lacks the read permission", ErrForbidden, topic)
}
