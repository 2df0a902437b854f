package server_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/dispatch"
	"github.com/apogeemq/apogee/internal/message"
	"github.com/apogeemq/apogee/internal/server"
)

// BenchmarkReceiveAndAcknowledge is the broker's own work for one message of 1 KiB, without a front end.
func BenchmarkReceiveAndAcknowledge(b *testing.B) {
	for _, ordered := range []bool{false, true} {
		b.Run(fmt.Sprint("ordered=", ordered), func(b *testing.B) {
			served := filledBroker(b)
			ask := (&rig{}).receiver("c").ask
			ask.Invisible, ask.Ordered = time.Hour, ordered
			b.ReportAllocs()
			b.ResetTimer()
			for done := 0; done < b.N; {
				got, err := served.Dispatcher().Receive(b.Context(), &ask)
				for _, d := range got {
					err = errors.Join(err, served.Dispatcher().Ack(dispatch.Claim{Group: group, Topic: topic, ClientID: "c", Receipt: d.Receipt}).Err)
				}
				if done += len(got); err != nil || len(got) == 0 {
					b.Fatalf("after %d messages: %v", done, err)
				}
			}
		})
	}
}

func emptyBroker(b *testing.B) *broker.Broker {
	config := server.DefaultConfig()
	config.DataDir, config.Log = b.TempDir(), slog.New(slog.DiscardHandler)
	config.NameServerPort, config.BrokerPort, config.HTTPPort = 0, 0, 0
	s, err := server.Start(b.Context(), config)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { s.Close() })
	return server.RunningBroker(s)
}

func filledBroker(b *testing.B) *broker.Broker {
	served, body := emptyBroker(b), make([]byte, 1<<10)
	var commit *broker.Commit
	var err error
	for i := 0; i < b.N && err == nil; i++ {
		m := message.Message{Body: body, Properties: properties(message.PropertyOrderingKey, fmt.Sprint(i%1000))}
		commit, err = served.Send(&broker.Send{Topic: topic, Queue: int32(i % 4), Messages: []message.Message{m}, OneWay: true}, new(broker.Receipt))
	}
	if err := errors.Join(err, commit.Wait()); err != nil {
		b.Fatal(err)
	}
	return served
}
