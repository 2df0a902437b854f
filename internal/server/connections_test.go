package server_test

import (
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/internal/server/servertest"
	"github.com/apogeemq/apogee/internal/wire"
)

func TestVIPPortServesTheBroker(t *testing.T) {
	run(t, func(r *rig) {
		r.dial(netip.MustParseAddrPort("127.0.0.1:10909")).do(send("a"))
		equal(r, "pulled", r.connect().do(pull(0)).bodies(), "a")
	})
}

func TestMalformedFrameClosesOnlyItsConnectionAfterEarlierReplies(t *testing.T) {
	run(t, func(r *rig) {
		good, bad := r.connect(), r.connect()
		sent := bad.start(send("a"))
		_, _ = bad.socket.Write([]byte("GET / HTTP/1.1\r\n\r\n"))
		bad.await(wire.Success, sent)
		equal(r, "closed", bad.isClosed(), true)
		good.do(send("b"))
	})
}

func TestIdleAndStalledConnectionsAreClosed(t *testing.T) {
	run(t, func(r *rig) {
		idle, dripping := r.connect(), r.connect()
		frame := send(strings.Repeat("x", 100)).encode(1)
		for i := 0; !dripping.isClosed(); i++ {
			equal(r, "patience is bounded", i <= 31, true)
			_, _ = dripping.socket.Write(frame[i : i+1])
			time.Sleep(time.Second)
		}
		time.Sleep(80 * time.Second)
		equal(r, "closed early", idle.isClosed(), false)
		time.Sleep(15 * time.Second)
		equal(r, "closed", idle.isClosed(), true)
	})
}

func TestStalledConnectionsGiveUpTheMemoryThatOthersNeed(t *testing.T) {
	run(t, func(r *rig) {
		c, large := r.connect(), strings.Repeat("x", 4<<20)
		c.do(send(large))
		for range 20 {
			halfSent, unread := r.Socket(r.Server.Addresses().Broker), r.Socket(r.Server.Addresses().Broker)
			go halfSent.Write(send(large).encode(1)[:3<<20]) //nolint:errcheck // It is cut off.
			_, _ = unread.Write(pull(0).encode(1))
		}
		time.Sleep(time.Second)
		began := time.Now()
		c.do(send(large))
		c.do(pull(0))
		if waited := time.Since(began); waited > 10*time.Second {
			r.Fatalf("waited %v of fake time", waited)
		}
	})
}

func TestSlowTransfersOfLargeMessagesDoNotHoldUpOrdinaryOnes(t *testing.T) {
	run(t, func(r *rig) {
		c, large, step := r.connect(), send(strings.Repeat("x", 4<<20)), 128<<10
		c.do(large)
		var slow sync.WaitGroup
		defer slow.Wait()
		for range 12 {
			up, down := r.Socket(r.Server.Addresses().Broker), r.Socket(r.Server.Addresses().Broker)
			defer up.Close()
			defer down.Close()
			_, _ = down.Write(pull(0).encode(1))
			slow.Go(func() {
				for piece := range slices.Chunk(large.encode(1), step) {
					_, _ = up.Write(piece)
					_, _ = io.CopyN(io.Discard, down, int64(step/2))
					time.Sleep(250 * time.Millisecond)
				}
			})
		}
		time.Sleep(3 * time.Second)
		began := time.Now()
		c.do(send(strings.Repeat("x", 100<<10)).with("e", 1))
		c.do(pull(0).with("queueId", 1))
		equal(r, "wait", time.Since(began), 0)
	})
}

func TestSlowDiskStopsTheReadingOfSends(t *testing.T) {
	run(t, func(r *rig) {
		release := r.Disk.BlockSyncs("*.log")
		socket, frame := r.Socket(r.Server.Addresses().Broker), send(strings.Repeat("x", 64<<10)).encode(1)
		_ = socket.SetWriteDeadline(time.Now().Add(time.Second))
		taken := 0
		for err := error(nil); err == nil && taken < 100<<20; taken += len(frame) {
			_, err = socket.Write(frame)
		}
		release()
		// 9 MiB unsynced, then a full entry and a full draft of 4 MiB each, and the frames on their way.
		if taken > 18<<20 {
			r.Fatalf("the broker took %d bytes", taken)
		}
	})
}

func TestHealthChecks(t *testing.T) {
	config := server.DefaultConfig()
	config.DataDir, config.NameServerPort, config.BrokerPort, config.HTTPPort = t.TempDir(), 0, 0, 0
	s, err := server.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/debug/pprof/": http.StatusNotFound} {
		reply, err := http.Get("http://" + s.Addresses().HTTP.String() + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(reply.Body)
		reply.Body.Close()
		if equal(t, path, reply.StatusCode, want); want == http.StatusOK {
			equal(t, path, string(body), "ok\n")
		}
	}
}

// Any request gets one reply, whatever its fields and body, and harms nothing.
func FuzzRequests(f *testing.F) {
	servertest.SkipMinimizing(f)
	for _, q := range []request{
		send("a", "KEYS", "k"), sendBatch(), longPoll(0), commit(1), putTopic(2), findKey("k"), findAt(0), consumer{tags: "A"}.heartbeat(),
		locking(wire.LockQueues, "a", 0), about(wire.QueryConsumerOffset), about(wire.SearchOffset).with("timestamp", 1), about(wire.DeleteTopicInBroker),
		half("a", "DELAY", "1"), sendBack(200), about(wire.RecallMessage).with("recallHandle", "djEgb3JkZXJzIGJyb2tlci1hIDUgaWQ="),
	} {
		f.Add(q.encode(1))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var decoded wire.Frame
		if decoded.Decode([]byte(string(input))) != nil {
			return
		}
		q := request{code: decoded.Code, body: decoded.Body, fields: fields{}}
		for _, field := range decoded.Fields {
			q.with(string(field.Name), string(field.Value))
		}
		run(t, func(r *rig) {
			c := r.connect()
			c.do(send("a").with("b", "bystander"))
			select {
			case <-c.start(q):
			case <-time.After(time.Minute):
				r.Fatal("no reply")
			}
			r.Kill()
			r.connect().do(send("b").with("b", "newcomer"))
		})
	})
}
