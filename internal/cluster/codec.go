package cluster

import (
	"encoding/binary"
	"net"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/frame"
)

// A Raft message is one frame of parts, each a size (4 bytes) and content. The first
// is the message without its entries' data, and each further one an entry's data,
// which neither end then has to copy.
const partHeaderSize = 4

func appendMessage(out net.Buffers, m *pb.Message) net.Buffers {
	entries := m.GetEntries() // Shared with the log.
	m.Entries = make([]*pb.Entry, len(entries))
	parts := make([][]byte, 2, 2+2*len(entries))
	for i, e := range entries {
		m.Entries[i] = &pb.Entry{Index: e.Index, Term: e.Term, Type: e.Type}
		parts = append(parts, partHeader(e.GetData()), e.GetData())
	}
	parts[1], _ = proto.Marshal(m) // It has no field that can fail.
	parts[0] = partHeader(parts[1])
	return frame.Append(out, parts...)
}

func partHeader(content []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, uint32(len(content)))
}

func cutPart(b []byte) (content, rest []byte, err error) {
	if len(b) < partHeaderSize || int64(binary.LittleEndian.Uint32(b)) > int64(len(b)-partHeaderSize) {
		return nil, nil, frame.ErrMalformed
	}
	end := partHeaderSize + int(binary.LittleEndian.Uint32(b))
	return b[partHeaderSize:end:end], b[end:], nil
}

func parseMessage(b []byte) (*pb.Message, error) {
	m := new(pb.Message)
	head, b, err := cutPart(b)
	if err == nil {
		err = proto.Unmarshal(head, m)
	}
	for i, e := range m.GetEntries() {
		if err != nil || e.GetIndex() != m.GetIndex()+uint64(i)+1 {
			return nil, frame.ErrMalformed
		}
		e.Data, b, err = cutPart(b)
	}
	return m, err
}
