//go:build linux

package faults

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/sim/client"
	"github.com/apogeemq/apogee/internal/sim/history"
	"github.com/apogeemq/apogee/internal/wire"
	"github.com/apogeemq/apogee/test/harness"
)

const memoryCap = 512_000_000

var (
	idleConnections = flag.Int("idle", 200, "the idle connections of a siege; each kind of bad sender has one for each 100")
	siegeLength     = flag.Duration("siege", time.Second, "how long a siege lasts")

	// With accounts, the source address says whose a connection is.
	strangerIP, goodIP, noisyIP = netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")

	bigQueue = client.Queue{Topic: "big"}
)

func dialFrom(from netip.Addr, address string) (net.Conn, error) {
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0)), Timeout: patience}
	return dialer.Dial("tcp", address)
}

func TestWellBehavedClientWorksThroughASiege(t *testing.T) {
	t.Run("open", func(t *testing.T) { besiege(t, t.TempDir()) })
	t.Run("accounts", func(t *testing.T) {
		from := func(name string, ip netip.Addr) auth.Account {
			return auth.Account{Name: name, Role: auth.RoleOperator, Keys: []auth.Key{auth.NewKey()}, Unsigned: []netip.Prefix{netip.PrefixFrom(ip, 32)}}
		}
		accounts, err := json.Marshal(auth.File{Version: auth.FileVersion, Accounts: []auth.Account{from("good", goodIP), from("noisy", noisyIP)}})
		dir, file := t.TempDir(), filepath.Join(t.TempDir(), "accounts.json")
		must(t, err)
		must(t, os.WriteFile(file, accounts, 0o600))
		if o := apogee(t, "account", "apply", file, "--data-dir", dir); o.status != 0 {
			t.Fatalf("%+v", o)
		}
		besiege(t, dir)
	})
}

func besiege(t *testing.T, dir string) {
	capped := fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap>>10)
	b := serve(t, harness.ApogeeConfig{DataDir: dir, Prefix: []string{"sh", "-c", capped, "sh"}})
	b.target.Dial = func(to netip.AddrPort) (net.Conn, error) { return dialFrom(goodIP, to.String()) }
	must(t, b.target.MustAccept(b.target.Send(bigQueue, 1<<20)))

	var peak, attempts atomic.Int64
	var running sync.WaitGroup
	defer running.Wait()
	ctx, lift := context.WithCancel(t.Context())
	defer lift()
	b.openIdleConnections()
	idle := b.anonymousMemory()
	running.Go(func() {
		for nap.For(ctx, 10*time.Millisecond) == nil {
			if used, err := anonymousMemory(b.PID()); err == nil {
				peak.Store(max(peak.Load(), used))
			}
		}
	})
	for _, bad := range b.badSenders() {
		for i := range max(*idleConnections/100, 2) {
			running.Go(func() { bad.repeat(ctx, i, &attempts) })
		}
	}

	began, rounds, slowest := time.Now(), 0, time.Duration(0)
	for ; rounds < 2 || time.Since(began) < *siegeLength; rounds++ {
		round := time.Now()
		b.work()
		must(t, b.target.MustAccept(b.target.Send(steadyQueue, 100<<10)))
		slowest = max(slowest, time.Since(round))
		time.Sleep(50 * time.Millisecond)
	}
	lift()
	running.Wait()
	mapped, err := memoryOf(b.PID(), "VmData")
	must(t, err)
	b.verify(history.Floor{Sends: rounds * briefLoad.Steps})
	t.Logf("%d idle connections take %d MB, and with %d bad ones the peak is %d MB of %d mapped; %d sends were acknowledged, and the slowest round of %d took %v",
		*idleConnections, idle/1e6, attempts.Load(), peak.Load()/1e6, mapped/1e6, b.acknowledged(), briefLoad.Steps, slowest.Round(time.Millisecond))
	if peak.Load() > memoryCap {
		t.Errorf("the broker held %d bytes, and may hold %d", peak.Load(), memoryCap)
	}
	b.terminate()
}

// openIdleConnections leaves half of them silent. The others make one request, a fifth of them by TLS.
func (b *broker) openIdleConnections() {
	request := client.Pull(sideQueue, 0, client.PullOptions{}).AppendFrame(nil, 1)
	for i := range *idleConnections {
		silent := i%2 == 0
		conn, err := dialFrom(map[bool]netip.Addr{true: strangerIP, false: noisyIP}[silent], b.Broker)
		must(b.t, err)
		b.t.Cleanup(func() { conn.Close() })
		if silent {
			continue
		}
		must(b.t, conn.SetDeadline(time.Now().Add(patience)))
		if i%10 == 1 {
			conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
		}
		write(b.t, conn, request)
		_, err = readReply(conn)
		must(b.t, err)
	}
}

// badSender writes its bytes in pieces, reads nothing, and lingers before it leaves.
type badSender struct {
	ports  []string
	bytes  []byte
	piece  int
	pause  time.Duration
	linger time.Duration
}

func (b *broker) badSenders() []badSender {
	send := func(size int) []byte { return b.target.Send(sideQueue, size).AppendFrame(nil, 1) }
	noise := make([]byte, 64<<10)
	_, _ = rand.Read(noise) // It never fails.
	var pulls []byte
	for i := range int32(100) {
		pulls = client.Pull(bigQueue, 0, client.PullOptions{}).AppendFrame(pulls, i)
	}
	own, all := []string{b.Broker}, []string{b.Broker, b.NameServer, b.GRPC, b.HTTP, b.Peer}
	return []badSender{
		{ports: own, bytes: send(1000), piece: 1, pause: 200 * time.Millisecond},
		{ports: own, bytes: send(maxBody)[:maxBody], piece: 128 << 10, pause: 500 * time.Millisecond},
		{ports: own, bytes: send(200 << 10)[:150<<10], linger: patience},
		{ports: own, bytes: pulls, linger: 5 * time.Second},
		{ports: own, bytes: send(wire.MaxFrameSize - 1000), piece: 256 << 10, pause: 50 * time.Millisecond},
		{ports: all, bytes: append(binary.BigEndian.AppendUint32(nil, 1<<30), noise...)},
		{ports: all, bytes: noise},
		{ports: all, bytes: append([]byte{0x16, 3, 1, 0x40, 0, 1, 0, 0xFF, 0xFF}, noise[:16000]...), linger: 5 * time.Second},
	}
}

// repeat comes again and again, as a stranger or as the noisy account, until ctx ends.
func (s badSender) repeat(ctx context.Context, number int, attempts *atomic.Int64) {
	from := []netip.Addr{strangerIP, noisyIP}[number%2]
	for try := number; ctx.Err() == nil; try++ {
		if conn, err := dialFrom(from, s.ports[try%len(s.ports)]); err == nil {
			attempts.Add(1)
			s.misuse(ctx, conn, from)
		}
		_ = nap.For(ctx, 250*time.Millisecond)
	}
}

func (s badSender) misuse(ctx context.Context, conn net.Conn, from netip.Addr) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if from == noisyIP && len(s.ports) == 1 {
		// One good request makes the connection the account's.
		if _, err := conn.Write(client.Pull(sideQueue, 0, client.PullOptions{}).AppendFrame(nil, 1)); err != nil {
			return
		}
	}
	for piece := range slices.Chunk(s.bytes, cmp.Or(s.piece, len(s.bytes))) {
		if _, err := conn.Write(piece); err != nil || nap.For(ctx, s.pause) != nil {
			return
		}
	}
	_ = nap.For(ctx, s.linger)
}
