package kafka_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/apogeemq/apogee/internal/server/servertest"
)

func encode(requests ...kmsg.Request) (frames []byte) {
	for _, request := range requests {
		frames = kmsg.NewRequestFormatter().AppendRequest(frames, request, 1)
	}
	return frames
}

func framed(request string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)
}

func (r *rig) hasMetric(line string) bool {
	return strings.Contains(string(r.page("/metrics")), line)
}

func TestEveryVersionThatIsOfferedIsAnswered(t *testing.T) {
	run(t, func(r *rig) {
		for _, api := range ask[*kmsg.ApiVersionsResponse](r.connect(), &kmsg.ApiVersionsRequest{}).ApiKeys {
			for version := api.MinVersion; version <= api.MaxVersion; version++ {
				request := kmsg.RequestForKey(api.ApiKey)
				if request.SetVersion(version); api.ApiKey != kmsg.Produce.Int16() { // With acks=0 it has no answer.
					ask[kmsg.Response](r.connect(), request)
				}
			}
		}
		equal(r, "counted", r.hasMetric(`apogee_kafka_requests_total{request="Metadata"} 13`), true)
		equal(r, "counted", r.hasMetric(`apogee_kafka_errors_total{code="34",request="SASLAuthenticate"} 3`), true)
	})
}

func TestANewerClientIsToldHowToAsk(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		asked := c.start(&kmsg.ApiVersionsRequest{Version: 99})[0]
		asked.SetVersion(0)
		answer := receive[*kmsg.ApiVersionsResponse](c, asked)
		equal(r, "code", answer.ErrorCode, 35)
		equal(r, "again", ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: answer.ApiKeys[0].MaxVersion}).ErrorCode, 0)
	})
}

const (
	// versionsHeader is that of a flexible ApiVersions, up to its tags.
	versionsHeader = "\x00\x12\x00\x03\x00\x00\x00\x01\xff\xff"
	fourBillion    = "\xff\xff\xff\xff\x0f"
)

// unservable are refused whoever sends them.
var unservable = map[string][]byte{
	"HTTP":                   []byte("GET / HTTP/1.1\r\n\r\n"),
	"a negative size":        {0xff, 0xff, 0xff, 0xff},
	"no header":              framed(""),
	"endless header tags":    framed(versionsHeader + fourBillion),
	"endless body tags":      framed(versionsHeader + "\x00\x01\x01" + fourBillion),
	"an endless array":       framed("\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff\x7f\xff\xff\xff"),
	"a newer group protocol": encode(&kmsg.ConsumerGroupHeartbeatRequest{}),
	"a newer version":        encode(&kmsg.FetchRequest{Version: 13}),
	"too many partitions":    encode(&kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, 1<<14+1)}}}),
}

func TestWhatCannotBeServedClosesTheConnection(t *testing.T) {
	run(t, func(r *rig) {
		for name, bytes := range unservable {
			c := r.connect()
			_, _ = c.socket.Write(bytes)
			equal(r, name, c.hangsUp(), true)
		}
		c := r.connect()
		c.start(&kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: make([]string, 1<<20)})
		equal(r, "too much to decode", c.hangsUp(), true)
		r.GiveAccounts()
		c = r.connect()
		_, _ = c.socket.Write([]byte{0, 0, 0x10, 1})
		equal(r, "a stranger's large request", c.hangsUp(), true)
	})
}

func TestQuietAndSlowClientsAreClosed(t *testing.T) {
	run(t, func(r *rig) {
		r.GiveAccounts()
		idle, dripping, stranger := r.signIn("root"), r.signIn("root"), r.connect()
		stranger.choose("PLAIN")
		_, _ = dripping.socket.Write([]byte{0, 0, 1, 0, 0})
		time.Sleep(31 * time.Second)
		equal(r, "a stranger, and half a request", stranger.isClosed() && dripping.isClosed(), true)
		time.Sleep(9 * time.Minute)
		equal(r, "idle for as long as Java is", idle.isClosed(), false)
		time.Sleep(time.Minute)
		equal(r, "idle for longer", idle.isClosed(), true)
	})
}

func TestAClientThatTakesNoRepliesIsClosed(t *testing.T) {
	run(t, func(r *rig) {
		c := r.connect()
		c.store("orders", strings.Repeat("x", 3<<20))
		_, _ = r.socket().Write(encode(fetchFrom("orders", 0, 0), fetchFrom("orders", 0, 0)))
		synctest.Wait()
		equal(r, "another meanwhile", len(c.read(fetchFrom("orders", 0, 0))), 3<<20)
		time.Sleep(31 * time.Second)
		equal(r, "closed", r.hasMetric(`apogee_refused_total{limit="stalled"} 1`), true)
	})
}

// FuzzConnection sends bytes as a stranger, and as an operator. The first must change nothing.
func FuzzConnection(f *testing.F) {
	servertest.SkipMinimizing(f)
	f.Add(unservable["endless body tags"])
	f.Add(encode(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"},
		&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=key-root,r=a")}, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("c=biws,r=a,p=")}))
	f.Add(encode(newTopic("t", 2), produceValues("t", 0, "a"), fetchFrom("t", time.Second, 0), offsetAt("t", 5), &kmsg.MetadataRequest{Version: 12}))
	f.Fuzz(func(t *testing.T, bytes []byte) {
		run(t, func(r *rig) {
			r.GiveAccounts()
			root := r.signIn("root")
			go r.connect().socket.Write(bytes) //nolint:errcheck // It may be closed.
			time.Sleep(time.Second)
			equal(r, "topics", len(root.metadata(false).Topics), 0)
			go root.socket.Write(bytes) //nolint:errcheck // Likewise.
			time.Sleep(2 * time.Second)
			r.signIn("root").metadata(false)
		})
	})
}
