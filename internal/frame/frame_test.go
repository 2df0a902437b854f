package frame

import (
	"bytes"
	"errors"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SliceOf(rapid.Byte()).Draw(t, "content")
		var stream bytes.Buffer
		if err := errors.Join(Write(&stream, content), Write(&stream, []byte("next"))); err != nil {
			t.Fatal(err)
		}
		damaged := bytes.Clone(stream.Bytes())
		if got, err := Read(&stream, len(content)); err != nil || !bytes.Equal(got, content) || stream.Len() != headerSize+len("next") {
			t.Fatalf("got %q, %v, and left %d bytes", got, err, stream.Len())
		}
		bit := rapid.IntRange(0, 8*(headerSize+len(content))-1).Draw(t, "bit")
		damaged[bit/8] ^= 1 << (bit % 8)
		if got, err := Read(bytes.NewReader(damaged), len(content)); !errors.Is(err, ErrMalformed) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(bytes.Join(Append(nil, []byte("one"), []byte("two")), nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		if content, err := Read(bytes.NewReader(input), 1<<10); err == nil && !bytes.HasPrefix(input, bytes.Join(Append(nil, content), nil)) {
			t.Fatalf("%q was read as %q", input, content)
		}
	})
}
