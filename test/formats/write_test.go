package formats

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/apogeemq/apogee/client"
	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
	"github.com/apogeemq/apogee/internal/auth"
	"github.com/apogeemq/apogee/internal/env"
	"github.com/apogeemq/apogee/internal/grpcapi/pb"
	"github.com/apogeemq/apogee/internal/server"
	"github.com/apogeemq/apogee/test/harness/caller"
)

var keep = flag.String("keep", "", "keep the directory that is written as testdata/`NAME`, which must be new")

// TestWrite always runs, so that the writer still works when a release needs it.
func TestWrite(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) { write(t, dir) })
	if readBack(t, dir); *keep != "" && !t.Failed() {
		require.NoDirExists(t, filepath.Join("testdata", *keep), "a released version's directory is never written again")
		require.NoError(t, os.CopyFS(filepath.Join("testdata", *keep), os.DirFS(dir)))
	}
}

type writer struct {
	*testing.T
	caller.Caller
	contents
}

func write(t *testing.T, dir string) {
	data := filepath.Join(dir, dataDir)
	rule, err := auth.ParseRule("allow subscribe topic " + orders)
	require.NoError(t, err)
	require.NoError(t, server.AddAccounts(env.OS{}, data,
		auth.Account{Name: "operator", Role: auth.RoleOperator, Keys: []auth.Key{operatorKey}},
		auth.Account{Name: "reader", Role: auth.RoleMain, Keys: []auth.Key{readerKey}, Rules: []auth.Rule{rule}}))

	operator, stop := serve(t, data, warningsTo(t))
	defer stop()
	time.Sleep(time.Second) // For the accounts to reach the log.
	w := &writer{T: t, Caller: operator}
	for _, topic := range []string{orders, clicks, reminders, payments} {
		_, err := adminclient.Call[admin.Done](t.Context(), w.Admin(), http.MethodPut, admin.Path("topics", topic), map[string]int{"queues": 1})
		require.NoError(t, err)
	}
	// Twice, so that every kind is in a closed segment, where only the index finds it.
	for range 2 {
		w.sendByRemoting()
		w.sendByGRPC()
		w.sendByHTTP()
		w.sendByKafka()
	}
	w.holdBack()
	w.failFirstOrder()
	w.commit()
	stop()

	w.Stopped = time.Now().UTC()
	text, err := json.MarshalIndent(w.contents, "", "\t")
	require.NoError(t, err)
	require.NoError(t, errors.Join(
		os.WriteFile(filepath.Join(dir, contentsFile), append(text, '\n'), 0o600),
		os.Remove(filepath.Join(data, "reserve")), os.Remove(filepath.Join(data, "lock"))))
}

// nextOrder has a body that is worth compressing.
func (w *writer) nextOrder(how string) message {
	n := len(w.Orders)
	return message{Body: strings.Repeat(how+" größer ", 8), Tag: "paid", Keys: []string{fmt.Sprint("order-", n)}, Region: "eu", Offset: int64(n)}
}

func (m message) to(topic string) client.Message {
	return client.Message{Topic: topic, Body: []byte(m.Body), Tag: m.Tag, Keys: m.Keys, Properties: map[string]string{"region": m.Region}}
}

func (w *writer) sendByRemoting() {
	for _, kind := range []client.Compression{client.NoCompression, client.Zlib, client.LZ4, client.Zstd} {
		c, m := w.RemotingClient(w.T, client.WithCompression(kind, 1)), w.nextOrder("remoting")
		defer c.Close()
		receipt, err := c.Send(w.Context(), m.to(orders))
		require.NoError(w, err)
		m.ID = receipt.ID
		w.Orders = append(w.Orders, m)
	}

	c, first := w.RemotingClient(w.T), len(w.Orders)
	defer c.Close()
	w.Orders = append(w.Orders, w.nextOrder("batch"))
	w.Orders = append(w.Orders, w.nextOrder("batch"))
	receipts, err := c.SendBatch(w.Context(), w.Orders[first].to(orders), w.Orders[first+1].to(orders))
	require.NoError(w, err)
	w.Orders[first].ID, w.Orders[first+1].ID = receipts[0].ID, receipts[1].ID
}

func (w *writer) sendByGRPC() {
	m := w.nextOrder("grpc")
	m.ID = fmt.Sprint("GRPC", m.Offset)
	require.NoError(w, w.SendByGRPC(w.Context(), &pb.Message{
		Topic: &pb.Resource{Name: orders}, Body: []byte(m.Body), UserProperties: map[string]string{"region": m.Region},
		SystemProperties: &pb.SystemProperties{
			MessageId: m.ID, MessageType: pb.MessageType_NORMAL, BodyEncoding: pb.Encoding_IDENTITY, Tag: &m.Tag, Keys: m.Keys,
		},
	}))
	w.Orders = append(w.Orders, m)
}

func (w *writer) sendByHTTP() {
	m := w.nextOrder("http")
	receipt, err := adminclient.Call[struct{ ID string }](w.Context(), w.Admin(), http.MethodPost, admin.Path("topics", orders, "messages"),
		admin.Content{Body: m.Body, Tag: m.Tag, Keys: m.Keys, Properties: map[string]string{"region": m.Region}})
	require.NoError(w, err)
	m.ID = receipt.ID
	w.Orders = append(w.Orders, m)
}

func (w *writer) sendByKafka() {
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		c := w.KafkaClient(w.T, kgo.ProducerBatchCompression(codec), kgo.DefaultProduceTopic(clicks), kgo.ProducerLinger(time.Second))
		defer c.Close()
		key, headers := fmt.Append(nil, "user-", len(w.Clicks)), []kgo.RecordHeader{{Key: "page", Value: []byte{0xff, 0}}, {Key: "page"}}
		batch := []*kgo.Record{{Value: []byte(strings.Repeat("click ", 30))}, {Key: key, Value: []byte("view"), Headers: headers}, {Key: key}}
		require.NoError(w, c.ProduceSync(w.Context(), batch...).FirstErr())
		for _, r := range batch {
			w.Clicks = append(w.Clicks, recordOf(r))
		}
	}
}

func (w *writer) holdBack() {
	undecided := func(context.Context, *client.Delivery) (client.Outcome, error) { return client.Unknown, nil }
	c := w.RemotingClient(w.T, client.WithProducerGroup("shop"), client.WithChecker(undecided))
	defer c.Close()

	w.Timer, w.Due = message{Body: "remind", Tag: "late", Keys: []string{"reminder-1"}, Region: "eu"}, time.Now().Add(2*time.Minute).Truncate(time.Second).UTC()
	timed := w.Timer.to(reminders)
	timed.DeliverAt = w.Due
	receipt, err := c.Send(w.Context(), timed)
	require.NoError(w, err)
	w.Timer.ID = receipt.ID

	w.Half = message{Body: "pay", Tag: "card", Keys: []string{"payment-1"}, Region: "eu"}
	receipt, _, err = c.SendTransaction(w.Context(), w.Half.to(payments), func(context.Context, client.Receipt) (client.Outcome, error) { return client.Unknown, nil })
	require.NoError(w, err)
	w.Half.ID = receipt.ID
}

func (w *writer) failFirstOrder() {
	c := w.RemotingClient(w.T)
	defer c.Close()
	config := client.ConsumerConfig{Group: billing, Subscriptions: []client.Subscription{{Topic: orders}}, Start: client.FromStart()}
	consumer, err := c.Consume(w.Context(), config, func(_ context.Context, d *client.Delivery) error {
		if d.Offset == 0 {
			return client.DeadLetter(errors.New("no such card"))
		}
		return nil
	})
	require.NoError(w, err)
	time.Sleep(5 * time.Second)
	require.NoError(w, consumer.Close(w.Context()))
}

func (w *writer) commit() {
	w.Commits = map[string]int64{billing: int64(len(w.Orders)), audit: 1, analytics: 4}

	c := w.RemotingClient(w.T)
	defer c.Close()
	poller, err := c.NewPoller(w.Context(), client.PollerConfig{Group: audit, Subscriptions: []client.Subscription{{Topic: orders}}, Start: client.FromStart(), ManualCommit: true})
	require.NoError(w, err)
	batch, err := poller.Poll(w.Context())
	require.NoError(w, err)
	require.NoError(w, errors.Join(poller.CommitMessages(w.Context(), batch[0]), poller.Close(w.Context())))

	kafka := w.KafkaClient(w.T)
	defer kafka.Close()
	var inABatch kadm.Offsets
	inABatch.AddOffset(clicks, 0, w.Commits[analytics], -1)
	require.NoError(w, kadm.NewClient(kafka).CommitAllOffsets(w.Context(), analytics, inABatch))
}
