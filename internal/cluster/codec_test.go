package cluster

import (
	"bytes"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/apogeemq/apogee/internal/frame"
)

func encode(t testing.TB, m *pb.Message) []byte {
	content, err := frame.Read(bytes.NewReader(bytes.Join(appendMessage(nil, proto.CloneOf(m)), nil)), maxMessageSize)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func FuzzParseMessage(f *testing.F) {
	f.Add(encode(f, &pb.Message{Type: pb.MsgHeartbeat.Enum(), Commit: new(uint64(7))}))
	f.Add(encode(f, &pb.Message{Type: pb.MsgApp.Enum(), Index: new(uint64(1)), Entries: []*pb.Entry{
		{Index: new(uint64(2)), Data: []byte("data")}, {Index: new(uint64(3))},
	}}))
	f.Fuzz(func(t *testing.T, input []byte) {
		m, err := parseMessage(input)
		if err != nil {
			return
		}
		once := encode(t, m)
		again, err := parseMessage(once)
		if err != nil || !bytes.Equal(encode(t, again), once) {
			t.Fatalf("%v came back as %v, %v", m, again, err)
		}
	})
}
