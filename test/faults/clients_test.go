//go:build unix

package faults

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

const maxBody = 4 << 20

// sideQueue takes the sends that the history does not know of.
var sideQueue = client.Queue{Topic: "unrecorded"}

func readReply(conn net.Conn) (wire.Code, error) {
	var stream wire.Stream
	var frame wire.Frame
	err := stream.Read(conn, &frame)
	return frame.Code, err
}

func write(t *testing.T, conn net.Conn, b []byte) {
	t.Helper()
	_, err := conn.Write(b)
	must(t, err)
}

func (b *broker) mustServeGoodClients() {
	b.t.Helper()
	before := b.acknowledged()
	b.work()
	b.verify(history.Floor{Sends: before + briefLoad.Steps})
}

func TestClientsThatStopReadingHarmOnlyThemselves(t *testing.T) {
	b := serve(t, harness.ApogeeConfig{})
	big := client.Queue{Topic: "big"}
	must(t, b.target.MustAccept(b.target.Send(big, 1<<20)))
	var pulls []byte
	for i := range int32(100) {
		pulls = client.Pull(big, 0, client.PullOptions{}).AppendFrame(pulls, i)
	}
	for range 40 { // Together they ask for 4 GB.
		write(t, b.dial(b.Broker), pulls)
	}
	b.mustServeGoodClients()
	b.terminate()
}

func TestClientThatDripsHarmsNobody(t *testing.T) {
	const dripped = 3
	b := serve(t, harness.ApogeeConfig{})
	conn, frame := b.dial(b.Broker), b.target.Send(sideQueue, 1000).AppendFrame(nil, 1)
	const start = wire.LengthSize - 1 // So the drops straddle the end of the length.
	write(t, conn, frame[:start])
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for i := range dripped {
		write(t, conn, frame[start+i:][:1])
		b.mustServeGoodClients()
		<-second.C
	}
	write(t, conn, frame[start+dripped:])
	if code, err := readReply(conn); code != wire.Success || err != nil {
		t.Fatalf("the slow send got code %d and %v", code, err)
	}
}

func TestClientsThatResetMidFrameLeaveNothingBehind(t *testing.T) {
	b := serve(t, harness.ApogeeConfig{})
	frame := b.target.Send(steadyQueue, maxBody).AppendFrame(nil, 1)
	for range 50 { // More bytes than the broker buffers for all clients.
		conn := b.dial(b.Broker)
		write(t, conn, frame[:1+b.rng.IntN(len(frame)-1)])
		must(t, errors.Join(conn.SetLinger(0), conn.Close()))
	}
	must(t, b.target.MustAccept(b.target.Send(steadyQueue, maxBody)))
	b.mustServeGoodClients()
}

func TestBytesThatAreNoFrameEndOnlyTheirConnection(t *testing.T) {
	b := serve(t, harness.ApogeeConfig{})
	framed := func(headerWord uint32, rest string) []byte {
		return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(4+len(rest))), headerWord), rest...)
	}
	noise := make([]byte, 1000)
	for i := range noise {
		noise[i] = byte(b.rng.Uint32())
	}
	bystander, err := b.target.Connect()
	must(t, err)
	defer bystander.Close()
	for name, bytes := range map[string][]byte{
		"a frame one byte too long": binary.BigEndian.AppendUint32(nil, wire.MaxFrameSize-wire.LengthSize+1),
		"a negative length":         {0xFF, 0xFF, 0xFF, 0xFF},
		"an empty frame":            {0, 0, 0, 0},
		"HTTP":                      []byte("GET / HTTP/1.1\r\n\r\n"),
		"a header beyond its frame": framed(100, "{}"),
		"an unknown encoding":       framed(7<<24|2, "{}"),
		"noise as a JSON header":    framed(1000, string(noise)),
		"noise as a binary header":  framed(1<<24|1000, string(noise)),
	} {
		for _, address := range []string{b.Broker, b.NameServer} {
			conn := b.dial(address)
			write(t, conn, bytes)
			if _, err := io.ReadAll(conn); err != nil && !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("%s did not end the connection: %v", name, err)
			}
		}
	}
	results, err := bystander.Pipeline(b.target.Send(steadyQueue, maxBody+1), b.target.Send(steadyQueue, maxBody))
	if err != nil || results[0].Code != wire.MessageIllegal || results[1].Code != wire.Success {
		t.Fatalf("bodies over and at the limit got %+v and %v", results, err)
	}
	b.mustServeGoodClients()
}
