package client

import (
	"errors"
	"fmt"

	"github.com/apogeemq/apogee/internal/wire"
)

// Test for these with [errors.Is].
var (
	// ErrInDoubt marks a failure after which the broker may have the message all
	// the same. A send that fails without it has certainly stored nothing.
	ErrInDoubt = errors.New("outcome unknown")
	// ErrClosed means that the client or consumer has been closed.
	ErrClosed = errors.New("client closed")
	// ErrInvalid marks an option, name or message that can never be accepted.
	ErrInvalid = errors.New("invalid")
	// ErrNoTopic means that the topic does not exist.
	ErrNoTopic = errors.New("no such topic")
	// ErrForbidden means that the broker does not permit the request.
	ErrForbidden = errors.New("not permitted")
	// ErrUnavailable means that a server could not be reached, or cannot serve now.
	ErrUnavailable = errors.New("unavailable")
	// ErrEarlierFailed fails a send that waited behind a failed one with the same
	// ordering key, which it would have overtaken.
	ErrEarlierFailed = errors.New("an earlier send with this ordering key failed")
)

// ServerError is a refusal from a broker or a name server.
type ServerError struct {
	Code   int    // RocketMQ's response code.
	Remark string // The server's own words.
}

func (e *ServerError) Error() string {
	return fmt.Sprintf("the server answered with code %d: %.500q", e.Code, e.Remark)
}

// Unwrap returns the error of this package that the code stands for, if any.
func (e *ServerError) Unwrap() error {
	switch wire.Code(e.Code) {
	case wire.MessageIllegal, wire.InvalidParameter, wire.SubscriptionInvalid:
		return ErrInvalid
	case wire.TopicNotExist:
		return ErrNoTopic
	case wire.NoPermission:
		return ErrForbidden
	case wire.SystemBusy, wire.ServiceNotAvailable, wire.GoAway:
		return ErrUnavailable
	case wire.FlushDiskTimeout, wire.SlaveNotAvailable, wire.FlushSlaveTimeout:
		return ErrInDoubt
	default:
		return nil
	}
}

// refusal returns nil for a reply that reports success.
func refusal(reply *wire.Frame) error {
	if reply.Code == wire.Success {
		return nil
	}
	return &ServerError{int(reply.Code), reply.Remark}
}

func hasCode(err error, code wire.Code) bool {
	refused, ok := errors.AsType[*ServerError](err)
	return ok && refused.Code == int(code)
}

func inDoubt(err error) error {
	if errors.Is(err, ErrInDoubt) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrInDoubt, err)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func isUnavailable(err error) bool { return errors.Is(err, ErrUnavailable) }

// isLasting tells a refusal from trouble that passes.
func isLasting(err error) bool {
	_, refused := errors.AsType[*ServerError](err)
	return refused && !isUnavailable(err)
}
