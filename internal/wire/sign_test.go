package wire

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const testKey, testSecret = "the-key", "the-secret"

// plainSignature is the signature as its description has it, with no thought of speed.
func plainSignature(fields map[string]string, body []byte) string {
	mac := hmac.New(sha1.New, []byte(testSecret))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if name != SignatureField {
			mac.Write([]byte(fields[name]))
		}
	}
	mac.Write(body)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func valuesOf(f *Frame) map[string]string {
	values := map[string]string{}
	for _, field := range f.Fields {
		if value := f.Field(string(field.Name)); value != nil {
			values[string(field.Name)] = string(value)
		}
	}
	return values
}

// signedWith returns a request with a signed topic, and further names and values in turn, which are not signed.
func signedWith(t testing.TB, unsigned ...string) *Frame {
	fields, body := map[string]string{"topic": "orders", AccessKeyField: testKey}, []byte("body")
	fields[SignatureField] = plainSignature(fields, body)
	e := Begin(nil, Header{Encoding: Binary})
	for name, value := range fields {
		e.Text(name, value)
	}
	for pair := range slices.Chunk(unsigned, 2) {
		e.Text(pair[0], pair[1])
	}
	f := new(Frame)
	if err := f.Decode(e.End(body)); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestSignerMakesTheClassicSignature(t *testing.T) {
	signer, verifier, stranger := NewSigner(testKey, testSecret), NewSigner(testKey, testSecret), NewSigner(testKey, "another")
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.MapOfN(rapid.StringMatching(`[a-cA-C_]{1,3}`), rapid.String(), 0, 20).Draw(t, "fields")
		body, before := rapid.SliceOf(rapid.Byte()).Draw(t, "body"), []byte("an earlier frame")
		e := signer.Begin(before, Header{Encoding: rapid.SampledFrom([]Encoding{JSON, Binary}).Draw(t, "encoding")})
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(fields))).Draw(t, "order") {
			e.Text(name, fields[name])
		}
		var f Frame
		if err := f.Decode(e.End(body)[len(before):]); err != nil {
			t.Fatal(err)
		}
		fields[AccessKeyField] = testKey
		if got, want := string(f.Field(SignatureField)), plainSignature(fields, body); got != want {
			t.Fatalf("signed with %s, want %s", got, want)
		}
		if stranger.Verify(&f) || !verifier.Verify(&f) {
			t.Fatal("the right secret, and only that, must verify")
		}
		if f.Body = append(f.Body, 0); verifier.Verify(&f) {
			t.Fatal("a changed body verifies")
		}
	})
}

func TestFieldsOutsideTheSignatureAreEmptiedOrRefused(t *testing.T) {
	verifier := NewSigner(testKey, testSecret)
	for _, c := range []struct {
		unsigned []string
		verifies bool
	}{
		{[]string{"SecurityToken", "token"}, true},
		{[]string{"_UNIQUE_KEY_QUERY", "true", "_UNIQUE_KEY_QUERY", "true"}, true},
		{[]string{"__ZONE_NAME", "east", "__ZONE_MODE", "true"}, true},
		{[]string{"topic", "orders"}, true},
		{nil, true},
		{[]string{"topic", "payroll"}, false},
		{[]string{AccessKeyField, "another"}, false},
		{[]string{"queueId", "1"}, false},
		{[]string{"b", "payroll"}, false},
		{[]string{"SecurityToken", "token", "queueId", "1"}, false},
	} {
		f := signedWith(t, c.unsigned...)
		if got := verifier.Verify(f); got != c.verifies {
			t.Errorf("with %q added, Verify is %v", c.unsigned, got)
		} else if left := valuesOf(f); got && !maps.Equal(left, valuesOf(signedWith(t))) {
			t.Errorf("with %q added, a handler would read %v", c.unsigned, left)
		}
	}
}

func TestONSSignsAConstantIntoItsRequestsForRoutes(t *testing.T) {
	fields := map[string]string{"topic": "orders", "OnsChannel": "ALIYUN", AccessKeyField: testKey, "split": "\x01"}
	fields[SignatureField] = plainSignature(fields, nil)
	delete(fields, "split")
	var f Frame
	for name, value := range fields {
		f.addField([]byte(name), []byte(value))
	}
	for _, f.Code = range []Code{GetRoute, DeleteTopicInBroker} {
		if got := NewSigner(testKey, testSecret).Verify(&f); got != (f.Code == GetRoute) {
			t.Errorf("for request %d, Verify is %v", f.Code, got)
		}
	}
}

func signedSend(signer *Signer, dst, body []byte) []byte {
	e := signer.Begin(dst, Header{Code: SendMessageV2})
	for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h", "j", "k", "m", "n"} {
		e.Text(name, "value")
	}
	e.Text("i", "UNIQ_KEY\x017F0000010001BE7C0000000000000001\x02WAIT\x01true\x02TAGS\x01TagA")
	return e.End(body)
}

func TestSigningAndVerifyingAllocateNothing(t *testing.T) {
	signer, verifier, body := NewSigner(testKey, testSecret), NewSigner(testKey, testSecret), make([]byte, 1024)
	var encoded []byte
	var f Frame
	if allocations := testing.AllocsPerRun(10, func() {
		if encoded = signedSend(signer, encoded[:0], body); f.Decode(encoded) != nil || !verifier.Verify(&f) {
			t.Fatal("it does not verify")
		}
	}); allocations > 0 {
		t.Errorf("%v allocations for each send", allocations)
	}
}

func BenchmarkVerifySend(b *testing.B) {
	signer := NewSigner(testKey, testSecret)
	var f Frame
	if err := f.Decode(signedSend(signer, nil, make([]byte, 1024))); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if !signer.Verify(&f) {
			b.Fatal("it does not verify")
		}
	}
}

// FuzzVerify holds that what a handler can read of a verified request is exactly what was signed.
func FuzzVerify(f *testing.F) {
	f.Add(signedSend(NewSigner(testKey, testSecret), nil, []byte("body")), false)
	for _, unsigned := range [][]string{nil, {"SecurityToken", "t"}, {"topic", "orders"}, {"__ZONE_NAME", "east"}, {"b", "1", "b", "2"}} {
		e := Begin(nil, Header{Encoding: Binary})
		for _, field := range signedWith(f, unsigned...).Fields {
			e.Bytes(string(field.Name), field.Value)
		}
		f.Add(bytes.Clone(e.End([]byte("body"))), unsigned == nil)
	}
	verifier := NewSigner(testKey, testSecret)
	f.Fuzz(func(t *testing.T, encoded []byte, signAnew bool) {
		var frame Frame
		if frame.Decode(bytes.Clone(encoded)) != nil {
			return
		}
		// No fuzzer finds a signature by itself.
		signAnew = signAnew && len(frame.Field(SignatureField)) == signatureSize
		if signAnew {
			copy(frame.Field(SignatureField), plainSignature(valuesOf(&frame), frame.Body))
		}
		ambiguous := slices.ContainsFunc(frame.Fields, func(field Field) bool { return !bytes.Equal(field.Value, frame.Field(string(field.Name))) })
		switch verified := verifier.Verify(&frame); {
		case verified && (ambiguous || plainSignature(valuesOf(&frame), frame.Body) != string(frame.Field(SignatureField))):
			t.Fatalf("%q verifies", frame.Fields)
		case !verified && signAnew && !ambiguous:
			t.Fatalf("%q does not verify", frame.Fields)
		}
	})
}
