package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/apogeemq/apogee/internal/wire"
)

func jsonFrame(header string) []byte {
	b := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)))
	return append(binary.BigEndian.AppendUint32(b, uint32(len(header))), header...)
}

func fieldsOf(f *wire.Frame) map[string]string {
	fields := map[string]string{}
	for _, field := range f.Fields {
		fields[string(field.Name)] = string(field.Value)
	}
	return fields
}

var someFields = rapid.MapOfN(rapid.StringMatching(`[A-Za-z_]{1,8}`), rapid.StringN(1, 40, -1), 0, 20)

func TestFramesSurviveEncodingAndAStreamOfSingleBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		header := wire.Header{
			Encoding: rapid.SampledFrom([]wire.Encoding{wire.JSON, wire.Binary}).Draw(t, "encoding"),
			Code:     wire.Code(rapid.Int16().Draw(t, "code")),
			Version:  int32(rapid.Int16().Draw(t, "version")),
			Opaque:   rapid.Int32().Draw(t, "opaque"),
			Flags:    wire.Flags(rapid.Int32Range(0, 3).Draw(t, "flags")),
			Remark:   rapid.String().Draw(t, "remark"),
		}
		fields, body := someFields.Draw(t, "fields"), rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		var encoded []byte
		for range 2 {
			e := wire.Begin(encoded, header)
			for name, value := range fields {
				e.Text(name, value)
			}
			encoded = e.End(body)
		}

		var stream wire.Stream
		var got wire.Frame
		r := iotest.OneByteReader(bytes.NewReader(encoded))
		for range 2 {
			if err := stream.Read(r, &got); err != nil {
				t.Fatal(err)
			}
			if got.Header != header || !maps.Equal(fieldsOf(&got), fields) || !bytes.Equal(got.Body, body) {
				t.Fatalf("got %+v with %q", got.Header, fieldsOf(&got))
			}
		}
	})
}

func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	type header struct {
		Remark string            `json:"remark"`
		Fields map[string]string `json:"extFields"`
	}
	rapid.Check(t, func(t *rapid.T) {
		want := header{rapid.String().Draw(t, "remark"), someFields.Draw(t, "fields")}
		theirs, _ := json.MarshalIndent(want, "", " ")
		var f wire.Frame
		if err := f.Decode(jsonFrame(string(theirs))); err != nil || f.Remark != want.Remark || !maps.Equal(fieldsOf(&f), want.Fields) {
			t.Fatalf("read %s as %q, %q: %v", theirs, f.Remark, fieldsOf(&f), err)
		}

		e := wire.Begin(nil, wire.Header{Remark: want.Remark})
		for name, value := range want.Fields {
			e.Text(name, value)
		}
		var got header
		if err := json.Unmarshal(e.End(nil)[8:], &got); err != nil || got.Remark != want.Remark || !maps.Equal(got.Fields, want.Fields) {
			t.Fatalf("wrote %+v as %+v: %v", want, got, err)
		}
	})
}

func TestJSONHeadersAsClientsWriteThem(t *testing.T) {
	for header, want := range map[string]map[string]string{
		`{"code":11,"extFields":{"queueId":3,"batch":true,"none":null,"unset":""}}`: {"queueId": "3", "batch": "true"},
		`{"other":{"a":[1,{"b":"}"}]},"code":11,"extFields":null}`:                  {},
		`{"code":11,"extFields":{"i":"a\u0001\ud83d\ude00\/\ud800"}}`:               {"i": "a\x01😀/\uFFFD"},
	} {
		var f wire.Frame
		if err := f.Decode(jsonFrame(header)); err != nil || f.Code != wire.PullMessage || !maps.Equal(fieldsOf(&f), want) {
			t.Errorf("read %s as %d, %q: %v", header, f.Code, fieldsOf(&f), err)
		}
	}
}

func TestMalformedFramesAreRefused(t *testing.T) {
	for name, frame := range map[string][]byte{
		"too large":          {1, 0, 0, 0},
		"negative length":    {0xFF, 0xFF, 0xFF, 0xFF},
		"too small":          {0, 0, 0, 3, 0, 0, 0},
		"header past end":    {0, 0, 0, 4, 0, 0, 0, 1},
		"unknown encoding":   {0, 0, 0, 4, 2, 0, 0, 0},
		"short binary":       {0, 0, 0, 5, 1, 0, 0, 1, 0},
		"empty header":       jsonFrame(""),
		"open string":        jsonFrame(`{"remark":"a`),
		"bad escape":         jsonFrame(`{"remark":"\u12"}`),
		"code beyond 32 bit": jsonFrame(`{"code":4294967306}`),
		"endless nesting":    jsonFrame(`{"a":` + strings.Repeat("[", 1<<20)),
		"too many fields":    jsonFrame(`{"extFields":{` + strings.Repeat(`"a":"b",`, 256) + `"a":"b"}}`),
	} {
		if err := new(wire.Stream).Read(bytes.NewReader(frame), new(wire.Frame)); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestArgsNameTheFirstBadField(t *testing.T) {
	var f wire.Frame
	if err := f.Decode(jsonFrame(`{"extFields":{"low":"-9223372036854775808","wide":"2147483648"}}`)); err != nil {
		t.Fatal(err)
	}
	args := f.Args()
	if args.Int64("low") != -1<<63 || args.OptionalInt32("absent") != 0 || args.Err() != nil {
		t.Fatalf("good fields: %v", args.Err())
	}
	args.Int32("wide")
	args.Text("absent")
	if err := args.Err(); !errors.Is(err, wire.ErrBadField) || !strings.Contains(err.Error(), "wide") {
		t.Fatalf("got %v", err)
	}
}

// Whatever decodes must come out the same after another round.
func FuzzDecode(f *testing.F) {
	for _, encoding := range []wire.Encoding{wire.JSON, wire.Binary} {
		e := wire.Begin(nil, wire.Header{Encoding: encoding, Code: wire.SendMessageV2, Remark: "é\n"})
		e.Text("i", "TAGS\x01a\x02")
		f.Add(e.End([]byte("body")))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var first, second wire.Frame
		if first.Decode(bytes.Clone(input)) != nil {
			return
		}
		e := wire.Begin(nil, first.Header)
		for _, field := range first.Fields {
			if bytes.ContainsAny(field.Name, `"\`) {
				return // No name of ours is like that.
			}
			e.Bytes(string(field.Name), field.Value)
		}
		err := second.Decode(e.End(first.Body))
		if err != nil || first.Header != second.Header || !maps.Equal(fieldsOf(&first), fieldsOf(&second)) || !bytes.Equal(first.Body, second.Body) {
			t.Fatalf("%+v became %+v: %v", first, second, err)
		}
	})
}
