package relay

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/naming"
	"github.com/apogeemq/apogee/internal/wire"
)

// kind says what may be done with a request that is in doubt.
type kind uint8

const (
	// once is a change that could take effect twice. So is any request that we do not know.
	once kind = iota
	// question is answered as well the second time as the first.
	question
	// settled is a change that is the same made once or twice.
	settled
	// merged is a send, which a later leader may recognise.
	merged
	// pull is a question that the leader may hold for long.
	pull
)

var rules = map[wire.Code]struct {
	kind kind
	// standIn says that a slave serves it while its master is down.
	standIn bool
}{
	wire.SendMessage: {kind: merged}, wire.SendMessageV2: {kind: merged}, wire.SendBatchMessage: {kind: merged},
	wire.EndTransaction: {kind: settled}, wire.LockQueues: {kind: settled}, wire.UnlockQueues: {kind: settled},

	wire.PullMessage: {pull, true}, wire.LitePullMessage: {pull, true},
	wire.UpdateConsumerOffset: {once, true},

	wire.Pop: {kind: pull}, wire.Ack: {kind: settled}, wire.AckBatch: {kind: settled},
	wire.QueryAssignment: {kind: question}, wire.SetRequestMode: {kind: settled},

	wire.Heartbeat: {question, true}, wire.UnregisterClient: {question, true},
	wire.GetConsumerList: {question, true}, wire.CheckClientConfig: {question, true},
	wire.QueryConsumerOffset: {question, true}, wire.SearchOffset: {question, true},
	wire.GetMinOffset: {question, true}, wire.GetMaxOffset: {question, true}, wire.GetEarliestStoreTime: {question, true},
	wire.QueryMessage: {question, true}, wire.ViewMessage: {question, true}, wire.GetAllGroups: {question, true},

	wire.GetBrokerStatus: {question, true}, wire.GetBrokerConfig: {question, true}, wire.GetTopicConfig: {question, true}, wire.GetAllTopicConfigs: {question, true},
	wire.GetTopicStats: {question, true}, wire.GetTopicReaders: {question, true}, wire.GetTraffic: {question, true}, wire.GetSystemTopics: {question, true},
	wire.GetGroupConfig: {question, true}, wire.GetConsumeStats: {question, true}, wire.GetAllConsumeStats: {question, true},
	wire.GetConsumerConnections: {question, true}, wire.GetProducerConnections: {kind: question}, wire.GetAllProducers: {kind: question},
}

// recognisable reports whether a later leader would merge a send with its first copy.
func recognisable(send *wire.Frame) bool {
	topic, properties, batch := send.Field("b"), send.Field("i"), send.Field("m")
	if send.Code == wire.SendMessage {
		topic, properties, batch = send.Field("topic"), send.Field("properties"), send.Field("batch")
	}
	if send.IsOneWay() || bytes.HasPrefix(topic, []byte(naming.RetryPrefix)) {
		return false
	}
	hasNoID := func(m message.Message) bool { return len(m.Properties.Get(message.PropertyUniqueID)) == 0 }
	m := message.Message{Body: send.Body, Properties: properties}
	if string(batch) != "true" {
		return !hasNoID(m)
	}
	entries, err := message.SplitBatch(nil, &m)
	return err == nil && !slices.ContainsFunc(entries, hasNoID)
}

// request is a client's request that the broker has yet to answer.
type request struct {
	header wire.Header // The client's own.
	kind   kind
	// number orders a connection's requests. Its low half is the opaque on a link.
	number uint64
	// frame is as a link carries it.
	frame []byte
	// weight is what it counts against the limits on memory.
	weight   int
	deadline time.Time

	// doubted says that a leader may have carried it out, the last one in doubtedIn.
	doubted   bool
	doubtedIn reign
}

// requestOverhead is about what a request takes besides its frame.
const requestOverhead = 160

// repeatable reports whether the request may go to the leader of a reign. The
// leader that has had a send may not yet know that its link is gone, and would
// take a second copy for a message of its own.
func (r *request) repeatable(in reign) bool {
	return !r.doubted || r.kind != merged || r.doubtedIn != in
}

// mayFail reports whether the client may be given a refusal.
func (r *request) mayFail() bool { return !r.doubted || r.kind == question || r.kind == pull }

// awaited reports whether the client waits for an answer. Apache's Go client commits
// offsets one-way without saying so.
func (r *request) awaited() bool {
	return !r.header.IsOneWay() && (r.header.Code != wire.UpdateConsumerOffset || r.header.Version != wire.GoClientVersion)
}

// markRepeated prepares a pull to be repeated. It may have been held for most of its
// client's patience, and the offset that it commits has grown stale. Its fields may be signed.
func (r *request) markRepeated() {
	f := unpack(r.frame)
	f.Flags, r.header.Flags = f.Flags|wire.FlagRepeated, r.header.Flags|wire.FlagRepeated
	r.frame = appendFrame(nil, f.Header, f)
}

// packedSize returns the size of a frame with a binary header, and whether it can have one.
func packedSize(f *wire.Frame) (size int, fits bool) {
	const fixed, perField = 29, 6
	size, fits = fixed+len(f.Remark)+len(f.Body), f.Code >= 0 && f.Code.Narrow() < firstLinkCode
	for _, field := range f.Fields {
		size += perField + len(field.Name) + len(field.Value)
		fits = fits && len(field.Name) <= math.MaxUint16
	}
	return size, fits && size <= wire.MaxFrameSize
}

// pack encodes a client's frame for a link. The binary header is the one that
// takes any bytes as a field's name.
func pack(f *wire.Frame, size int, opaque int32, flags wire.Flags) []byte {
	header := f.Header
	header.Encoding, header.Code, header.Opaque, header.Flags = wire.Binary, f.Code.Narrow(), opaque, flags
	return appendFrame(make([]byte, 0, size), header, f)
}

func appendFrame(dst []byte, header wire.Header, f *wire.Frame) []byte {
	e := wire.Begin(dst, header)
	for _, field := range f.Fields {
		e.Bytes(string(field.Name), field.Value)
	}
	return e.End(f.Body)
}

func unpack(packed []byte) *wire.Frame {
	f := new(wire.Frame)
	if err := f.Decode(packed); err != nil {
		panic("relay: a frame of our own making does not decode: " + err.Error())
	}
	return f
}
