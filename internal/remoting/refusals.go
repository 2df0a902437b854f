package remoting

import (
	"errors"

	"github.com/apogeemq/apogee/internal/access"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/transport"
	"github.com/apogeemq/apogee/internal/wire"
)

// refusals gives each kind of error its code. The code steers producers: they
// try again after 1, 14, 16 and 17.
var refusals = []struct {
	kind error
	code wire.Code
}{
	{auth.ErrUnauthenticated, wire.NoPermission},
	{auth.ErrDenied, wire.NoPermission},
	{auth.ErrThrottled, wire.SystemBusy},
	{door.ErrFull, wire.SystemBusy},
	{wire.ErrBadField, wire.InvalidParameter},
	{broker.ErrInvalid, wire.InvalidParameter},
	{broker.ErrSearchTooWide, wire.InvalidParameter},
	{broker.ErrIllegalMessage, wire.MessageIllegal},
	{message.ErrMalformed, wire.MessageIllegal},
	{broker.ErrForbidden, wire.NoPermission},
	{broker.ErrLimit, wire.SystemBusy},
	{broker.ErrNoTopic, wire.TopicNotExist},
	{access.ErrNoAccount, wire.InvalidParameter},
	{broker.ErrNoGroup, wire.SubscriptionGroupNotExist},
	{broker.ErrNoQueue, wire.SystemError},
	{broker.ErrNoSubscription, wire.SubscriptionNotExist},
	{filter.ErrInvalid, wire.SubscriptionInvalid},
	{broker.ErrNoMessage, wire.SystemError},
	{broker.ErrOffline, wire.SystemError},
	{broker.ErrTooLate, wire.IllegalOperation},
	{broker.ErrQuotaFull, wire.ServiceNotAvailable},
	{broker.ErrDiskFull, wire.ServiceNotAvailable},
	{broker.ErrUnavailable, wire.ServiceNotAvailable},
}

func (s *session) refuse(request wire.Header, err error) {
	s.conn.Answer(request, s.refusal(request, err))
}

// refusal also logs what the client may not learn of, or cannot mend.
func (s *session) refusal(request wire.Header, err error) transport.Answer {
	answer, known := transport.Answer{Code: wire.SystemError, Remark: err.Error()}, false
	for _, r := range refusals {
		if known = errors.Is(err, r.kind); known {
			answer.Code = r.code
			break
		}
	}
	if !known || request.IsOneWay() && !errors.Is(err, broker.ErrTooLate) {
		s.failures.Do(func() {
			s.log.Error("a request failed", "code", int(request.Code), "oneWay", request.IsOneWay(), "client", s.conn.Remote.String(), "error", err)
		})
	}
	return answer
}

func isRefusedCaller(err error) bool {
	return errors.Is(err, auth.ErrUnauthenticated) || errors.Is(err, auth.ErrDenied) || errors.Is(err, door.ErrFull)
}

// mistakesRefusals reports whether a client would take a refusal to tell a group's offset for
// "there is none", and skip the backlog. Java before 5.0 does, and ONS, whose version is no release's.
func mistakesRefusals(request wire.Header) bool {
	const java5, beyondReleases = 413, 10_000
	isSound := request.Version == wire.GoClientVersion || java5 <= request.Version && request.Version < beyondReleases
	return request.Code == wire.QueryConsumerOffset && !isSound
}
