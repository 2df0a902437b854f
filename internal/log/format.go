package log

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"github.com/apogeemq/apogee/internal/env"
)

const formatVersion = 1

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A block is a small fixed structure at the start of a file: 8 bytes of magic,
// the format version, the structure, and a checksum of all that.
const blockOverhead = 8 + 4 + 4

func encodeBlock(magic string, value any) []byte {
	b, err := binary.Append(le.AppendUint32([]byte(magic), formatVersion), le, value)
	if err != nil {
		panic(err) // Only a type without a fixed size fails.
	}
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func readBlock(fsys env.FS, path, magic string, value any) error {
	file, err := fsys.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	b := make([]byte, blockOverhead+binary.Size(value))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, int64(len(b))), b); err != nil {
		return env.Unreadable(path, 0, fmt.Errorf("its header cannot be read: %w", err))
	}
	content := b[:len(b)-4]
	if string(b[:8]) != magic || crc32.Checksum(content, castagnoli) != le.Uint32(b[len(content):]) {
		return env.Damaged(path, 0, "its header fails its checksum")
	}
	if err := env.CheckVersion(path, le.Uint32(b[8:]), formatVersion); err != nil {
		return err
	}
	_, err = binary.Decode(content[12:], le, value)
	return err
}

const segmentMagic = "APOGEELG"

// segmentHeader opens a segment file. Frames follow it without gaps.
type segmentHeader struct {
	Group        uint64
	Number       uint64
	FirstIndex   uint64
	PreviousTerm uint64 // Of the entry before FirstIndex, which may be deleted.
	// Salt seeds the checksums of frame headers. No client knows it, so no
	// message body can pass for a frame.
	Salt uint32
}

var segmentHeaderSize = int64(blockOverhead + binary.Size(segmentHeader{}))

const segmentSuffix = ".log"

func segmentPath(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%010d%s", number, segmentSuffix))
}

// A frame is one entry: this header, then its data.
//
//	0 magic  4 header checksum  8 index  16 term  24 unsynced  28 size  32 data checksum  36 type
const (
	frameMagic      = "\xA9\x0E\xE7\x5C"
	frameHeaderSize = 37
)

type frameHeader struct {
	index, term uint64
	// synced is the last index known to be durable when this frame was written.
	// It lets recovery tell damage to that data from a torn write.
	synced   uint64
	size     int64
	checksum uint32
	kind     uint8
}

// headerChecksum depends on the offset, so a frame is valid only where it was written.
func headerChecksum(header []byte, salt uint32, offset int64) uint32 {
	return crc32.Update(salt^uint32(offset), castagnoli, header[8:frameHeaderSize])
}

// dataChecksum sees every byte that is stored. XXH3 takes a quarter of CRC-32C's time.
func dataChecksum(data []byte) uint32 { return uint32(xxh3.Hash(data)) }

func appendFrameHeader(dst []byte, e *Entry, synced uint64, salt uint32, offset int64) []byte {
	start := len(dst)
	dst = le.AppendUint32(append(dst, frameMagic...), 0)
	dst = le.AppendUint64(dst, e.Index)
	dst = le.AppendUint64(dst, e.Term)
	dst = le.AppendUint32(dst, uint32(e.Index-synced))
	dst = le.AppendUint32(dst, uint32(len(e.Data)))
	dst = le.AppendUint32(dst, dataChecksum(e.Data))
	dst = append(dst, e.Type)
	le.PutUint32(dst[start+4:], headerChecksum(dst[start:], salt, offset))
	return dst
}

func parseFrameHeader(b []byte, salt uint32, offset int64) (h frameHeader, ok bool) {
	if len(b) < frameHeaderSize || string(b[:4]) != frameMagic || le.Uint32(b[4:]) != headerChecksum(b, salt, offset) {
		return h, false
	}
	h = frameHeader{index: le.Uint64(b[8:]), term: le.Uint64(b[16:]), size: int64(le.Uint32(b[28:])), checksum: le.Uint32(b[32:]), kind: b[36]}
	h.synced = h.index - uint64(le.Uint32(b[24:]))
	return h, true
}
