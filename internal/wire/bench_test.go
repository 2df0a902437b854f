package wire_test

import (
	"testing"

	"github.com/apogeemq/apogee/internal/wire"
)

func BenchmarkDecodeSend(b *testing.B) {
	frame := jsonFrame(`{"code":310,"extFields":{"a":"order-producers","b":"orders","c":"TBW102","d":"4","e":"11","f":"0","g":"1767225600000","h":"0",` +
		`"i":"KEYS\u0001order-1234567890\u0002UNIQ_KEY\u00017F0000010001BE7C0123456789ABCDEF\u0002WAIT\u0001true\u0002TAGS\u0001TagA\u0002",` +
		`"j":"0","k":"false","m":"false","n":"broker-a"},"flag":0,"language":"JAVA","opaque":1234567,"serializeTypeCurrentRPC":"JSON","version":479}`)
	input := make([]byte, len(frame))
	var f wire.Frame
	for b.Loop() {
		copy(input, frame)
		if err := f.Decode(input); err != nil {
			b.Fatal(err)
		}
		args := f.Args()
		for _, name := range []string{"e", "f", "g", "h", "j", "l"} {
			args.OptionalInt64(name)
		}
	}
}

func BenchmarkEncodeReceipt(b *testing.B) {
	var out []byte
	for b.Loop() {
		e := wire.Begin(out[:0], wire.Header{Opaque: 1234567}.Reply(wire.Success, ""))
		e.Text("msgId", "7F00000100002A9F00000000075BCD15")
		e.Int("queueId", 11)
		e.Int("queueOffset", 1234567)
		e.Text("MSG_REGION", "DefaultRegion")
		e.Text("TRACE_ON", "true")
		out = e.End(nil)
	}
}
