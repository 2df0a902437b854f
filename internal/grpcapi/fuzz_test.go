package grpcapi

import (
	"bytes"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/message"
)

var fuzzRecipient = recipient{topic: &pb.Resource{Name: "%DLQ%g"}, host: netip.MustParseAddrPort("127.0.0.1:10911")}

// A message that is taken comes back as it was sent.
func FuzzSend(f *testing.F) {
	now := time.Unix(1_800_000_000, 0)
	seed, err := proto.Marshal(&pb.SendMessageRequest{Messages: []*pb.Message{{
		Body: []byte("body"), UserProperties: map[string]string{"région": "a\nb"},
		SystemProperties: &pb.SystemProperties{
			MessageId: "01AB", Tag: new("paid"), Keys: []string{"k1", "k2"}, MessageGroup: new("g"), BornHost: "shop-1",
			TraceContext: new("00-1-2-01"), DeliveryTimestamp: timestamppb.New(now), BodyEncoding: pb.Encoding_IDENTITY,
		},
	}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var send pb.SendMessageRequest
		r := request{into: &send}
		if r.decode(data); r.err != nil {
			return
		}
		for _, in := range send.Messages {
			m, err := inbound(in, now)
			if err != nil {
				if codeOf(err) == pb.Code_INTERNAL_SERVER_ERROR {
					t.Fatalf("the refusal %v has no code", err)
				}
				continue
			}
			out := fuzzRecipient.outbound(message.Append(nil, &m, &message.Stamp{Topic: "t"}), "", 1)
			a, b := in.SystemProperties, out.SystemProperties
			sameLabels := a.MessageId == b.MessageId && a.GetTag() == b.GetTag() && a.GetMessageGroup() == b.GetMessageGroup() && a.GetTraceContext() == b.GetTraceContext()
			sameKeys := strings.ReplaceAll(strings.Join(a.Keys, ""), " ", "") == strings.Join(b.Keys, "")
			if !sameLabels || !sameKeys || !maps.Equal(in.UserProperties, out.UserProperties) || a.BodyEncoding != pb.Encoding_GZIP && !bytes.Equal(in.Body, out.Body) {
				t.Fatalf("sent %v\ngot %v", in, out)
			}
		}
	})
}

// Whatever a classic producer has stored can be delivered.
func FuzzOutbound(f *testing.F) {
	f.Add([]byte("TAGS\x01\xff\x02TIMER_DELIVER_MS\x019223372036854775807\x02\xfe\x01v\x02RETRY_TOPIC\x01t"), []byte("x"), int32(message.FlagCompressed), int64(-1<<63))
	f.Fuzz(func(t *testing.T, properties, body []byte, sysFlag int32, born int64) {
		m := message.Message{Properties: properties[:min(len(properties), message.MaxPropertiesSize)], Body: body, SysFlag: sysFlag, BornTime: born}
		out := fuzzRecipient.outbound(message.Append(nil, &m, &message.Stamp{Topic: "t"}), "receipt", 1)
		if _, err := proto.Marshal(out); err != nil || out.SystemProperties.MessageId == "" || !out.SystemProperties.BornTimestamp.IsValid() {
			t.Fatalf("%v: %v", out, err)
		}
	})
}

func FuzzAuthorization(f *testing.F) {
	f.Add("MQv2-HMAC-SHA1 Credential=key//Rocketmq, SignedHeaders=x-mq-date-time, Signature=00ff")
	f.Fuzz(func(t *testing.T, value string) {
		if c, err := parseAuthorization(value); err == nil && (c.signs("date", "secret") || !strings.Contains(value, c.accessKey)) {
			t.Fatalf("%q gives %+v", value, c)
		}
	})
}

// A namespace's names stay in it, and are not wrapped twice.
func FuzzFullName(f *testing.F) {
	f.Add("orders")
	f.Add("%DLQ%billing")
	f.Add("%RETRY%")
	f.Fuzz(func(t *testing.T, name string) {
		full := fullName("shop", name)
		bare := strings.TrimPrefix(strings.TrimPrefix(full, "%RETRY%"), "%DLQ%")
		if name != "" && !strings.HasPrefix(bare, "shop%") || fullName("shop", full) != full {
			t.Fatalf("%q gives %q", name, full)
		}
	})
}

func TestSignatureIsAcceptedAsEachClientWritesIt(t *testing.T) {
	// HMAC-SHA1 test case 2 of RFC 2202.
	const secret, date, signature = "Jefe", "what do ya want for nothing?", "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"
	for _, fields := range []string{
		"Credential=key, SignedHeaders=x-mq-date-time, Signature=" + strings.ToUpper(signature),
		"Credential=key//Rocketmq, SignedHeaders=x-mq-date-time, Signature=" + signature,
	} {
		c, err := parseAuthorization(signatureScheme + " " + fields)
		if err != nil || c.accessKey != "key" || !c.signs(date, secret) || c.signs(date+"x", secret) {
			t.Errorf("%s gives %+v, %v", fields, c, err)
		}
	}
}
