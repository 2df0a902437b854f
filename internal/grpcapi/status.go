package grpcapi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/door"
	"github.com/apogeemq/apogee/internal/filter"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/pop"
)

// statusOK is shared by all replies, and never changed.
var statusOK = &pb.Status{Code: pb.Code_OK, Message: "OK"}

// refusal is an error whose code is more exact than its kind would give.
type refusal struct {
	code  pb.Code
	cause string
}

func (r *refusal) Error() string { return r.cause }

func refuse(code pb.Code, format string, args ...any) error {
	return &refusal{code, fmt.Sprintf(format, args...)}
}

// recode gives errors of one kind a code of their own.
func recode(err, kind error, code pb.Code) error {
	if errors.Is(err, kind) {
		return &refusal{code, err.Error()}
	}
	return err
}

// codes gives each kind of error its code. Producers try again after any, but
// pause first after TOO_MANY_REQUESTS.
var codes = []struct {
	kind error
	code pb.Code
}{
	{auth.ErrUnauthenticated, pb.Code_UNAUTHORIZED},
	{auth.ErrDenied, pb.Code_FORBIDDEN},
	{auth.ErrThrottled, pb.Code_TOO_MANY_REQUESTS},
	{door.ErrFull, pb.Code_TOO_MANY_REQUESTS},
	{pop.ErrReceipt, pb.Code_INVALID_RECEIPT_HANDLE},
	{filter.ErrInvalid, pb.Code_ILLEGAL_FILTER_EXPRESSION},
	{broker.ErrInvalid, pb.Code_BAD_REQUEST},
	{broker.ErrIllegalMessage, pb.Code_BAD_REQUEST},
	{broker.ErrSearchTooWide, pb.Code_BAD_REQUEST},
	{broker.ErrForbidden, pb.Code_FORBIDDEN},
	{broker.ErrNoTopic, pb.Code_TOPIC_NOT_FOUND},
	{broker.ErrNoMessage, pb.Code_NOT_FOUND},
	{broker.ErrTooLate, pb.Code_PRECONDITION_FAILED},
	{broker.ErrLimit, pb.Code_TOO_MANY_REQUESTS},
	{broker.ErrQuotaFull, pb.Code_TOO_MANY_REQUESTS},
	{broker.ErrNoQueue, pb.Code_HA_NOT_AVAILABLE},
	{broker.ErrDiskFull, pb.Code_HA_NOT_AVAILABLE},
	{broker.ErrUnavailable, pb.Code_HA_NOT_AVAILABLE},
}

func codeOf(err error) pb.Code {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	for _, c := range codes {
		if errors.Is(err, c.kind) {
			return c.code
		}
	}
	return pb.Code_INTERNAL_SERVER_ERROR
}

// status also logs the broker's own failures, which the client cannot mend.
func (c *call) status(err error) *pb.Status {
	if err == nil {
		return statusOK
	}
	code := codeOf(err)
	if code == pb.Code_INTERNAL_SERVER_ERROR && c.ctx.Err() == nil {
		c.logLimit.Do(func() { c.Log.Error("a gRPC call failed", "client", c.conn.remote.String(), "error", err) })
	}
	return &pb.Status{Code: code, Message: text(err.Error())}
}

// overLimit refuses by a limit, and counts that under its name.
func (c *call) overLimit(limit, format string, args ...any) error {
	c.Broker.Metrics().Refused(limit)
	return refuse(pb.Code_TOO_MANY_REQUESTS, format, args...)
}

// text makes bytes fit for a proto string, which must be UTF-8.
func text[T ~string | ~[]byte](raw T) string { return strings.ToValidUTF8(string(raw), "\uFFFD") }
