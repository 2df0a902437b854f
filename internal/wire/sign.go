package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"slices"
)

// The fields that make a request a signed one.
const (
	AccessKeyField = "AccessKey"
	SignatureField = "Signature"
)

const (
	// blankSignature keeps the place of a SHA-1 sum in Base64.
	blankSignature = "AAAAAAAAAAAAAAAAAAAAAAAAAAA="
	signatureSize  = len(blankSignature)
)

// habit is a way in which some client departs from the rule. A header's version does not tell which client it is.
type habit struct {
	// omitted are fields that it sends and does not sign.
	omitted []string
	// beforeTopic is what it signs in a request for a route, and does not send.
	beforeTopic []byte
}

var habits = [...]habit{
	{},
	{omitted: []string{"SecurityToken"}},     // Apache's Go client.
	{omitted: []string{"_UNIQUE_KEY_QUERY"}}, // ONS, and Java up to 4.9.3.
	{omitted: []string{"__ZONE_NAME", "__ZONE_MODE"}}, // Java 5.
	{beforeTopic: []byte{1}},                          // ONS takes a constant of its header's class for a field.
}

func (h *habit) mayExplain(request *Frame) bool {
	if h.beforeTopic != nil {
		return request.Code == GetRoute
	}
	return h.omitted == nil || slices.ContainsFunc(h.omitted, func(name string) bool { return request.Field(name) != nil })
}

func (h *habit) omits(name []byte) bool {
	return slices.ContainsFunc(h.omitted, func(omitted string) bool { return string(name) == omitted })
}

// Signer makes and checks RocketMQ's classic signature for one key: HMAC-SHA1 over the
// values of a request's fields in the order of their names, and then its body. Neither
// the names nor the borders between values are covered, nor the header's fixed fields.
//
// It allocates nothing once it is warm, and is for one goroutine at a time.
type Signer struct {
	accessKey string
	mac       hash.Hash
	sum       [sha1.Size]byte
	text      [signatureSize]byte

	// order and habit are those of the last request, which the next one mostly shares.
	order []uint8
	habit int

	// For reading back a request that is being signed.
	frame  Frame
	header []byte
}

// NewSigner returns the signer of a key, or nil if accessKey is empty.
func NewSigner(accessKey, secret string) *Signer {
	if accessKey == "" {
		return nil
	}
	return &Signer{accessKey: accessKey, mac: hmac.New(sha1.New, []byte(secret))}
}

// Begin is the function Begin for a request that End will sign. A nil Signer signs nothing.
func (s *Signer) Begin(dst []byte, h Header) Encoder {
	e := Begin(dst, h)
	e.signer = s
	return e
}

// Renew signs again a whole frame from s.Begin, after its fields or body have been changed in place.
func (s *Signer) Renew(frame []byte) {
	headerEnd := prefixSize + headerSize(frame)
	// Decoding would unescape the original.
	s.header = append(s.header[:0], frame[:headerEnd]...)
	if s.frame.Decode(s.header) != nil {
		return // No server will read it either.
	}
	place := headerEnd - signatureSize // It is the last field.
	if s.frame.Encoding == JSON {
		place -= len(`"}}`)
	}
	s.sort(s.frame.Fields)
	copy(frame[place:], s.sign(s.frame.Fields, &habits[0], frame[headerEnd:]))
}

// Verify reports whether the request was signed with this key's secret. If so, it empties the
// fields that the signature leaves out, so that nothing which is read later can have been added on the way.
func (s *Signer) Verify(request *Frame) bool {
	signature := request.Field(SignatureField)
	if len(signature) != signatureSize || !s.sort(request.Fields) {
		return false
	}
	for i := range habits {
		tried := (s.habit + i) % len(habits)
		h := &habits[tried]
		if !h.mayExplain(request) || !hmac.Equal(s.sign(request.Fields, h, request.Body), signature) {
			continue
		}
		s.habit = tried
		for i := 0; h.omitted != nil && i < len(request.Fields); i++ {
			if field := &request.Fields[i]; h.omits(field.Name) {
				field.Value = nil
			}
		}
		return true
	}
	return false
}

// sort puts the fields' indexes in the order of their names. It reports false if one name has
// two values. Repeating a field is no fault: Java does so in a signed binary header.
func (s *Signer) sort(fields []Field) (consistent bool) {
	if len(s.order) != len(fields) {
		s.order = s.order[:0]
		for i := range fields {
			s.order = append(s.order, uint8(i))
		}
	}
	if s.isAscending(fields) {
		return true
	}
	slices.SortFunc(s.order, func(a, b uint8) int { return bytes.Compare(fields[a].Name, fields[b].Name) })
	for i := 1; i < len(s.order); i++ {
		if a, b := &fields[s.order[i-1]], &fields[s.order[i]]; bytes.Equal(a.Name, b.Name) && !bytes.Equal(a.Value, b.Value) {
			return false
		}
	}
	return true
}

// isAscending is the short cut for a request whose fields lie as the last one's did.
func (s *Signer) isAscending(fields []Field) bool {
	for i := 1; i < len(s.order); i++ {
		if a, b := fields[s.order[i-1]].Name, fields[s.order[i]].Name; a[0] >= b[0] && bytes.Compare(a, b) >= 0 {
			return false
		}
	}
	return true
}

// sign follows sort. Its result is valid until the next call.
func (s *Signer) sign(fields []Field, h *habit, body []byte) []byte {
	s.mac.Reset()
	var last []byte
	for _, i := range s.order {
		field := &fields[i]
		if repeated := len(field.Name) == len(last) && field.Name[0] == last[0] && bytes.Equal(field.Name, last); repeated {
			continue
		}
		if last = field.Name; h.beforeTopic != nil && string(last) == "topic" {
			s.mac.Write(h.beforeTopic)
		}
		if string(last) != SignatureField && !h.omits(last) {
			s.mac.Write(field.Value)
		}
	}
	s.mac.Write(body)
	base64.StdEncoding.Encode(s.text[:], s.mac.Sum(s.sum[:0]))
	return s.text[:]
}
