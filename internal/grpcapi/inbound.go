package grpcapi

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/klauspost/compress/gzip"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
)

// The properties in which RocketMQ keeps the fields that classic messages lack.
const (
	propertyBornHost     = "__BORNHOST"
	propertyTraceContext = "TRACE_CONTEXT"
	propertyDeliveryTime = "TIMER_DELIVER_MS"
	propertyTransaction  = "TRAN_MSG"
	propertyImmunity     = "CHECK_IMMUNITY_TIME_IN_SECONDS"
)

const maxMessageIDSize = 128

// inbound turns a sent message into the stored form. now is the broker's time.
func inbound(in *pb.Message, now time.Time) (m message.Message, err error) {
	system := in.GetSystemProperties()
	if err := checkFields(system, now); err != nil {
		return m, err
	}
	if m.Properties, err = inboundProperties(in); err != nil {
		return m, err
	}
	if m.BornTime = now.UnixMilli(); system.BornTimestamp != nil {
		m.BornTime = system.BornTimestamp.AsTime().UnixMilli()
	}
	m.Body, err = inboundBody(in.Body, system.BodyEncoding)
	return m, err
}

func isBlankOrControl(s string) bool {
	return strings.TrimSpace(s) == "" || strings.ContainsFunc(s, unicode.IsControl)
}

func checkFields(system *pb.SystemProperties, now time.Time) error {
	switch id, kind := system.GetMessageId(), system.GetMessageType(); {
	case isBlankOrControl(id) || len(id) > maxMessageIDSize:
		return refuse(pb.Code_ILLEGAL_MESSAGE_ID, "a message needs an id of 1 to %d bytes without control characters, and has %.40q", maxMessageIDSize, id)
	case kind > pb.MessageType_TRANSACTION || system.GetLiteTopic() != "" || system.GetPriority() != 0:
		return refuse(pb.Code_UNSUPPORTED, "lite topics and priorities are not supported; send a normal, FIFO, timed or transactional message")
	case kind == pb.MessageType_FIFO && system.GetMessageGroup() == "":
		return refuse(pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "a FIFO message needs a message group")
	case kind == pb.MessageType_DELAY && system.DeliveryTimestamp == nil:
		return refuse(pb.Code_MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, "a timed message needs a delivery time")
	}
	if tag := system.GetTag(); tag != "" && (isBlankOrControl(tag) || strings.Contains(tag, "|")) {
		return refuse(pb.Code_ILLEGAL_MESSAGE_TAG, "the tag %.40q is blank, or has a | or a control character, so no filter could name it", tag)
	}
	for _, key := range system.Keys {
		if isBlankOrControl(key) {
			return refuse(pb.Code_ILLEGAL_MESSAGE_KEY, "the key %.40q is blank or has a control character", key)
		}
	}
	if group := system.GetMessageGroup(); group != "" && isBlankOrControl(group) {
		return refuse(pb.Code_ILLEGAL_MESSAGE_GROUP, "the message group %.40q is blank or has a control character", group)
	}
	if at := system.DeliveryTimestamp; at != nil && (!at.IsValid() || at.AsTime().Sub(now) > broker.MaxDelay) {
		return refuse(pb.Code_ILLEGAL_DELIVERY_TIME, "the delivery time, %d s after 1970, is more than 40 days ahead or no time at all", at.Seconds)
	}
	return nil
}

// propertyList builds stored properties, and keeps the first reason why it cannot.
type propertyList struct {
	message.Properties
	err error
}

func hasSeparator(s string) bool { return strings.IndexByte(s, 1) >= 0 || strings.IndexByte(s, 2) >= 0 }

// add leaves out an empty value.
func (p *propertyList) add(name, value string) {
	switch {
	case p.err != nil || value == "":
	case len(p.Properties)+len(name)+len(value)+2 > message.MaxPropertiesSize:
		p.err = refuse(pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, "the tag, keys and properties have over %d bytes; move data to the body", message.MaxPropertiesSize)
	case hasSeparator(name) || hasSeparator(value):
		p.err = refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %.40q has the character U+0001 or U+0002, which separate properties", name)
	default:
		p.Properties = append(append(append(append(p.Properties, name...), 1), value...), 2)
	}
}

func inboundProperties(in *pb.Message) (message.Properties, error) {
	const usualSize = 160
	system, p := in.SystemProperties, propertyList{Properties: make(message.Properties, 0, usualSize)}
	p.add(message.PropertyUniqueID, system.MessageId)
	p.add(message.PropertyTag, system.GetTag())
	p.add(message.PropertyKeys, strings.Join(system.Keys, " "))
	p.add(message.PropertyOrderingKey, system.GetMessageGroup())
	p.add(propertyBornHost, system.BornHost)
	p.add(propertyTraceContext, system.GetTraceContext())
	if at := system.DeliveryTimestamp; at != nil {
		// Rounded up, so that it is never early.
		p.add(propertyDeliveryTime, strconv.FormatInt(at.AsTime().Add(time.Millisecond-1).UnixMilli(), 10))
	}
	if system.MessageType == pb.MessageType_TRANSACTION {
		p.add(propertyTransaction, "true")
		if wait := system.OrphanedTransactionRecoveryDuration; wait != nil {
			p.add(propertyImmunity, strconv.FormatInt(wait.Seconds, 10))
		}
	}
	for name, value := range in.UserProperties {
		switch {
		case message.IsSystemProperty(name):
			return nil, refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property name %q is reserved; choose another", name)
		case name == "" || value == "":
			return nil, refuse(pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, "the property %.40q has an empty name or value, which no consumer would see; leave it out", name)
		}
		p.add(name, value)
	}
	return p.Properties, p.err
}

var gzipMagic = []byte{0x1f, 0x8b}

// inboundBody unpacks gzip, which classic consumers cannot read. Some clients say GZIP for zlib.
func inboundBody(body []byte, encoding pb.Encoding) (_ []byte, err error) {
	switch {
	case encoding == pb.Encoding_GZIP && bytes.HasPrefix(body, gzipMagic):
		body, err = gunzip(body)
	case encoding == pb.Encoding_GZIP:
		body, err = inflater.Inflate(body, message.FlagCompressed|message.FlagZlib, broker.MaxBodySize)
	case encoding != pb.Encoding_IDENTITY && encoding != pb.Encoding_ENCODING_UNSPECIFIED:
		return nil, refuse(pb.Code_UNSUPPORTED, "body encoding %d is not supported; use IDENTITY or GZIP", encoding)
	}
	if err != nil {
		return nil, refuse(pb.Code_MESSAGE_CORRUPTED, "the body is not the GZIP that its encoding says: %v", err)
	}
	if len(body) > broker.MaxBodySize {
		return nil, refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the body has over %d bytes (4 MiB), which is the limit; split it", broker.MaxBodySize)
	}
	return body, nil
}

// gunzip stops just past the limit on bodies.
func gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, broker.MaxBodySize+1))
}
