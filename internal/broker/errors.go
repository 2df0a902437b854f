package broker

import (
	"errors"

	"github.com/apogeemq/apogee/internal/refusal"
	"github.com/apogeemq/apogee/internal/store"
)

// The kinds of refusal, for front ends to turn into their own codes. An error of
// no kind is the broker's own failure.
var (
	ErrInvalid        = refusal.ErrInvalid
	ErrIllegalMessage = errors.New("illegal message")
	ErrForbidden      = refusal.ErrForbidden
	ErrLimit          = errors.New("limit reached")
	ErrNoTopic        = errors.New("no such topic")
	ErrNoGroup        = errors.New("no such group")
	ErrExists         = errors.New("exists already")
	ErrNoQueue        = errors.New("no such queue")
	ErrNoSubscription = errors.New("no such subscription")
	ErrHeartbeatDue   = errors.New("the subscription is newer than the last heartbeat")
	ErrNoMessage      = errors.New("no such message")
	ErrTooLate        = errors.New("too late")
	ErrOutOfRange     = errors.New("the offset is outside the queue")
	ErrOutOfSequence  = errors.New("the batch is out of sequence")
	ErrOldEpoch       = errors.New("the producer's epoch is over")
	ErrOffline        = errors.New("the client cannot be reached")
	ErrQuotaFull      = errors.New("the quota for timed, retried and transactional messages is full")
	ErrDiskFull       = errors.New("the broker's disk is full; sends resume by themselves when it has room")
	ErrResizing       = errors.New("takes no sends while it is resized") // Comes with ErrForbidden.
	ErrUnavailable    = store.ErrReadOnly
	ErrSearchTooWide  = store.ErrSearchTooWide
)
