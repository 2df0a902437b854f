package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	tag = "TagA"

	// A serial is the 16 hex digits that make an id or a key unique. No name can hold its mark.
	serialMark = "################"
	// These keep the places of a due time and a grade.
	dueMark   = "@@@@@@@@@@@@@"
	gradeMark = "*"
	// idPrefix stands for the address and process that start a Java client's ids.
	idPrefix = "7F0000010001BE7C"

	oneWayOpaque = 0
	// firstOpaque keeps every opaque at the same number of digits.
	firstOpaque  = 1_000_000
	opaqueDigits = 7
	timeDigits   = 13
)

// content is the randomness behind the messages of one run.
type content struct {
	bodySize    int
	batchSize   int
	noise       []byte // Bodies are windows on it, since fresh random bytes cost as much as a send.
	firstSerial uint64

	due           func(number, bornTime int64) int64 // In Unix milliseconds; nil unless messages are timed.
	transactional bool
	oneIn         int64 // Above 0, how many messages there are to each that filters match.
}

const noiseWindows = 1 << 17

func newContent(bodySize, batchSize int) *content {
	noise := make([]byte, noiseWindows+bodySize)
	_, _ = rand.Read(noise) // It never fails.
	return &content{bodySize: bodySize, batchSize: batchSize, noise: noise, firstSerial: binary.BigEndian.Uint64(noise)}
}

// template is an encoded send, as the Java client makes it, and the places
// where one send differs from the next.
type template struct {
	*content
	frame []byte

	queues      int64
	queueDigits int
	opaqueAt    int
	queueAt     int
	bornTimeAt  int
	bodiesAt    []int
	serialsAt   []int
	dueAt       int
	tagEndAt    int
	gradeAt     int
}

func (t *Topic) newTemplate(b broker, c *content) *template {
	p := &template{content: c, queues: int64(b.queues), queueDigits: len(strconv.Itoa(b.queues - 1))}
	identity := message.Properties{}.With(message.PropertyUniqueID, idPrefix+serialMark).With("WAIT", "true")
	labelled := message.Properties(bytes.Clone(identity)).With(message.PropertyKeys, serialMark).With(message.PropertyTag, tag)

	var sysFlag int64
	if c.due != nil {
		labelled = labelled.With(propertyDue, dueMark)
	}
	if c.transactional {
		labelled, sysFlag = labelled.With("TRAN_MSG", "true").With(message.PropertyProducerGroup, t.group), message.FlagHalf
	}
	if c.oneIn > 0 {
		labelled = labelled.With(propertyGrade, gradeMark)
	}

	code, properties, body := wire.SendMessageV2, labelled, make([]byte, c.bodySize)
	p.bodiesAt = []int{0}
	if c.batchSize > 1 {
		code, properties = wire.SendBatchMessage, identity
		body, p.bodiesAt = encodeBatch(&message.Message{Body: body, Properties: labelled}, c.batchSize)
	}

	request := beginRequest(t.access.signer(), nil, code, firstOpaque)
	request.Text("a", t.group)
	request.Text("b", t.name)
	request.Text("c", templateTopic)
	request.Int("d", 4) // Queues of a topic that the send would create.
	request.Text("e", strings.Repeat("0", p.queueDigits))
	request.Int("f", sysFlag)
	request.Text("g", strings.Repeat("0", timeDigits))
	request.Int("h", 0) // The application's flag.
	request.Bytes("i", properties)
	request.Int("j", 0)        // Times consumed.
	request.Text("k", "false") // Unit mode.
	request.Text("m", strconv.FormatBool(c.batchSize > 1))
	request.Text("n", b.name)
	p.frame = request.End(body)

	after := func(text string) int { return bytes.Index(p.frame, []byte(text)) + len(text) }
	p.opaqueAt, p.queueAt, p.bornTimeAt = after(`"opaque":`), after(`"e":"`), after(`"g":"`)
	p.dueAt, p.gradeAt = bytes.Index(p.frame, []byte(dueMark)), bytes.Index(p.frame, []byte(gradeMark))
	p.tagEndAt = after(message.PropertyTag+`\u0001`+tag) - 1
	p.serialsAt = indexAll(p.frame, []byte(serialMark))
	for i := range p.bodiesAt {
		p.bodiesAt[i] += len(p.frame) - len(body)
	}
	return p
}

func encodeBatch(m *message.Message, count int) (batch []byte, bodiesAt []int) {
	const propertiesLengthSize = 2
	for range count {
		batch = message.AppendBatchEntry(batch, m)
		bodiesAt = append(bodiesAt, len(batch)-len(m.Properties)-propertiesLengthSize-len(m.Body))
	}
	return batch, bodiesAt
}

func indexAll(b, mark []byte) (places []int) {
	for at := 0; ; at += len(mark) {
		skipped := bytes.Index(b[at:], mark)
		if skipped < 0 {
			return places
		}
		at += skipped
		places = append(places, at)
	}
}

// patch turns frame, a copy of the template's, into the run's request of that
// number. The opaque of its reply is firstOpaque+slot.
func (p *template) patch(signer *wire.Signer, frame []byte, number int64, slot int, bornTime int64) {
	putDecimal(frame[p.opaqueAt:][:opaqueDigits], uint64(firstOpaque+slot))
	putDecimal(frame[p.queueAt:][:p.queueDigits], uint64(number%p.queues))
	putDecimal(frame[p.bornTimeAt:][:timeDigits], uint64(bornTime))
	if p.due != nil {
		putDecimal(frame[p.dueAt:][:timeDigits], uint64(p.due(number, bornTime)))
	}
	if p.oneIn > 0 {
		frame[p.tagEndAt], frame[p.gradeAt] = labelsOf(number, p.oneIn)
	}
	serial := p.firstSerial + uint64(number)*uint64(len(p.serialsAt))
	for i, at := range p.serialsAt {
		putHex(frame[at:], serial+uint64(i))
	}
	for i, at := range p.bodiesAt {
		const oddStride = 4099 // So that bodies pass through every window.
		window := uint64(number*int64(p.batchSize)+int64(i)) * oddStride % noiseWindows
		copy(frame[at:at+p.bodySize], p.noise[window:])
	}
	if signer != nil {
		signer.Renew(frame)
	}
}

// putDecimal fills dst, with leading zeros.
func putDecimal(dst []byte, n uint64) {
	for i := len(dst) - 1; i >= 0; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
}

func putHex(dst []byte, n uint64) {
	for i := len(serialMark) - 1; i >= 0; i-- {
		dst[i] = "0123456789ABCDEF"[n&15]
		n >>= 4
	}
}
