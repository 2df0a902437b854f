package grpcapi

import (
	"crypto/sha1"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/group"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
)

const (
	maxInflatedSize = 8 * broker.MaxBodySize
	// propertyBodyError says why a body is delivered as it was stored.
	propertyBodyError = "APOGEE_BODY_ERROR"
)

var inflater message.Inflater

// recipient is what a client's copies of messages have in common.
type recipient struct {
	topic     *pb.Resource
	namespace string
	host      netip.AddrPort // The broker, as this client reaches it.
	hostName  string
}

// outgoing has all parts of a message, so that they take one allocation.
type outgoing struct {
	pb.Message
	system       pb.SystemProperties
	digest       pb.Digest
	born, stored timestamppb.Timestamp
	offset       int64
	attempt      int32
	tag, receipt string
}

func setTime(t *timestamppb.Timestamp, unixMilli int64) *timestamppb.Timestamp {
	at := time.UnixMilli(unixMilli)
	t.Seconds, t.Nanos = at.Unix(), int32(at.Nanosecond())
	if !t.IsValid() { // Java would fail the whole batch.
		t.Seconds, t.Nanos = 0, 0
	}
	return t
}

// outbound turns a stored message into the form that clients receive. The result
// points into stored. A half message has no receipt.
func (r *recipient) outbound(stored message.Stored, receipt string, attempt int32) *pb.Message {
	m, out := stored.Message(), &outgoing{offset: max(stored.QueueOffset(), 0), attempt: attempt, receipt: receipt}
	system := &out.system
	out.Topic, out.SystemProperties = r.topic, system
	system.BornTimestamp, system.StoreTimestamp = setTime(&out.born, m.BornTime), setTime(&out.stored, stored.StoreTime())
	system.StoreHost, system.QueueId, system.QueueOffset = r.hostName, stored.Queue(), &out.offset
	system.DeliveryAttempt, system.MessageType = &out.attempt, pb.MessageType_NORMAL
	if receipt != "" {
		system.ReceiptHandle = &out.receipt
	}

	origin := out.readProperties(m.Properties)
	if system.MessageId == "" {
		system.MessageId = string(message.AppendID(nil, r.host, stored.Position()))
	}
	if system.BornHost == "" {
		system.BornHost = m.BornHost.Addr().String()
	}
	if origin != "" && naming.IsGroupTopic(r.topic.Name) {
		system.DeadLetterQueue = &pb.DeadLetterQueue{Topic: shortName(r.namespace, origin), MessageId: system.MessageId}
	}
	out.setBody(&m)
	return &out.Message
}

// readProperties returns the first topic of a retry or a dead letter.
func (out *outgoing) readProperties(properties message.Properties) (origin string) {
	system := &out.system
	// The types rise with their precedence.
	isAtLeast := func(kind pb.MessageType) { system.MessageType = max(system.MessageType, kind) }
	for name, raw := range properties.All {
		switch value := text(raw); string(name) {
		case message.PropertyUniqueID:
			system.MessageId = value
		case message.PropertyTag:
			out.tag, system.Tag = value, &out.tag
		case message.PropertyKeys:
			system.Keys = strings.FieldsFunc(value, func(r rune) bool { return r == ' ' })
		case message.PropertyOrderingKey:
			system.MessageGroup = new(value)
			isAtLeast(pb.MessageType_FIFO)
		case propertyBornHost:
			system.BornHost = value
		case propertyTraceContext:
			system.TraceContext = new(value)
		case propertyDeliveryTime, "__STARTDELIVERTIME":
			if at, err := strconv.ParseInt(value, 10, 64); err == nil {
				system.DeliveryTimestamp = setTime(new(timestamppb.Timestamp), at)
				isAtLeast(pb.MessageType_DELAY)
			}
		case "DELAY", "TIMER_DELAY_SEC", "TIMER_DELAY_MS":
			isAtLeast(pb.MessageType_DELAY)
		case propertyTransaction:
			if isHalf, _ := strconv.ParseBool(value); isHalf {
				isAtLeast(pb.MessageType_TRANSACTION)
			}
		case group.PropertyRetryTopic:
			origin = value
		default:
			if name := text(name); !message.IsSystemProperty(name) {
				out.setProperty(name, value)
			}
		}
	}
	return origin
}

func (out *outgoing) setProperty(name, value string) {
	if out.UserProperties == nil {
		out.UserProperties = map[string]string{}
	}
	out.UserProperties[name] = value
}

// setBody unpacks what a classic producer has compressed, since no format is read
// by all clients. They spell MD5 and SHA-1 alike, in upper case, but not CRC32.
// Processors have instructions for SHA-1.
func (out *outgoing) setBody(m *message.Message) {
	out.system.BodyEncoding, out.system.BodyDigest, out.digest.Type = pb.Encoding_IDENTITY, &out.digest, pb.DigestType_SHA1
	body, err := inflater.Inflate(m.Body, m.SysFlag, maxInflatedSize)
	if err != nil {
		// A digest that cannot match makes clients treat this one message as corrupted.
		out.Body, out.digest.Checksum = m.Body, "UNREADABLE"
		out.setProperty(propertyBodyError, text(err.Error()))
		return
	}
	var digits [2 * sha1.Size]byte
	sum := sha1.Sum(body)
	out.Body, out.digest.Checksum = body, string(message.AppendHex(digits[:0], sum[:]))
}
