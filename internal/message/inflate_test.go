package message_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/apogeemq/apogee/internal/message"
)

// deflated returns body in each format, by its sysFlag.
func deflated(tb testing.TB, body []byte) map[int32][]byte {
	all := map[int32][]byte{}
	for format, open := range map[int32]func(io.Writer) io.WriteCloser{
		0:                func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		message.FlagZlib: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		message.FlagLZ4:  func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		message.FlagZstd: func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		var out bytes.Buffer
		w := open(&out)
		if _, err := w.Write(body); err != nil || w.Close() != nil {
			tb.Fatal("cannot compress:", err)
		}
		all[message.FlagCompressed|format] = out.Bytes()
	}
	return all
}

func TestInflationIsBoundedAndRefusesDamage(t *testing.T) {
	var f message.Inflater
	body := bytes.Repeat([]byte("order "), 50_000)
	for sysFlag, small := range deflated(t, body) {
		for range 2 { // The second time with a used decoder.
			if _, err := f.Inflate(small, sysFlag, len(body)-1); err == nil || !strings.Contains(err.Error(), "over 299999 bytes") {
				t.Errorf("%#x past the limit: %v", sysFlag, err)
			}
			for _, damaged := range [][]byte{small[:len(small)/2], body[:100]} {
				if _, err := f.Inflate(damaged, sysFlag, len(body)); err == nil {
					t.Errorf("%#x: a damaged body was read", sysFlag)
				}
			}
			if got, err := f.Inflate(small, sysFlag, len(body)); err != nil || !bytes.Equal(got, body) {
				t.Errorf("%#x: got %d bytes and %v", sysFlag, len(got), err)
			}
		}
	}
}

func FuzzInflate(f *testing.F) {
	for sysFlag, small := range deflated(f, bytes.Repeat([]byte("order "), 100)) {
		f.Add(small, sysFlag)
	}
	var inflater message.Inflater
	f.Fuzz(func(t *testing.T, body []byte, sysFlag int32) {
		if got, _ := inflater.Inflate(body, sysFlag|message.FlagCompressed, 1000); len(got) > 1000 {
			t.Fatalf("got %d bytes", len(got))
		}
	})
}
