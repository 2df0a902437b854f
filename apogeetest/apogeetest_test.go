package apogeetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/apogeemq/apogee/apogeetest"
	"github.com/apogeemq/apogee/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type user struct {
	*testing.T
	*client.Client
}

func connect(t *testing.T, broker *apogeetest.Broker, options ...client.Option) user {
	t.Helper()
	c, err := client.New(broker.NameServer(), append(options, client.WithDialer(broker.Dial), client.WithSendTimeout(time.Minute))...)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return user{t, c}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (u user) send(body string, delay time.Duration) {
	u.Helper()
	_, err := u.Send(u.Context(), client.Message{Topic: "orders", OrderingKey: "all", Body: []byte(body), Delay: delay})
	must(u.T, err)
}

// queued returns the bodies that are in the topic now. It waits for no more.
func (u user) queued() (bodies []string) {
	u.Helper()
	reader, err := u.NewReader(u.Context(), client.ReaderConfig{Subscriptions: []client.Subscription{{Topic: "orders"}}, Start: client.FromStart(), StopAtEnd: true})
	must(u.T, err)
	defer reader.Close()
	for {
		m, err := reader.Read(u.Context())
		if errors.Is(err, io.EOF) {
			return bodies
		}
		must(u.T, err)
		bodies = append(bodies, string(m.Body))
	}
}

func (u user) expect(want string) {
	u.Helper()
	if got := strings.Join(u.queued(), " "); got != want {
		u.Fatalf("the topic holds %q, want %q", got, want)
	}
}

func bothWays(t *testing.T, test func(*testing.T, *apogeetest.Broker), options ...apogeetest.Option) {
	t.Run("on sockets", func(t *testing.T) { test(t, apogeetest.Start(t, options...)) })
	t.Run("in memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, apogeetest.StartInMemory(t, options...)) })
	})
}

func TestAdvanceDeliversWhatFellDueAndNoMore(t *testing.T) {
	bothWays(t, func(t *testing.T, broker *apogeetest.Broker) {
		u := connect(t, broker)
		u.send("month", 30*24*time.Hour)
		u.send("day", 24*time.Hour)
		u.send("hour", time.Hour)
		broker.Advance(50 * time.Minute)
		u.expect("")
		broker.Advance(24 * time.Hour)
		u.expect("hour day")
		broker.Advance(30 * 24 * time.Hour)
		u.expect("hour day month")
	}, apogeetest.WithRetention(365*24*time.Hour))
}

func TestAdvanceByExactlyTheDelayIsEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := apogeetest.StartInMemory(t)
		u := connect(t, broker)
		time.Sleep(300 * time.Microsecond) // Due times have whole milliseconds.
		const count = 700                  // More than are delivered in one round.
		for n := range count {
			u.send(fmt.Sprint(n), time.Hour)
		}
		broker.Advance(time.Hour)
		if got := len(u.queued()); got != count {
			t.Fatalf("%d of %d were delivered", got, count)
		}
	})
}

func TestAdvanceAsksAboutAnOpenTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := apogeetest.StartInMemory(t)
		u := connect(t, broker, client.WithProducerGroup("shop"), client.WithChecker(func(context.Context, *client.Delivery) (client.Outcome, error) {
			return client.Commit, nil
		}))
		_, _, err := u.SendTransaction(t.Context(), client.Message{Topic: "orders", Body: []byte("open")}, func(context.Context, client.Receipt) (client.Outcome, error) {
			return client.Unknown, nil
		})
		must(t, err)
		u.expect("")
		broker.Advance(time.Minute)
		synctest.Wait()
		u.expect("open")
	})
}

func TestMessagesExpireByTheBrokersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := apogeetest.StartInMemory(t)
		u := connect(t, broker)
		u.send("old", 0)
		broker.Advance(73 * time.Hour)
		time.Sleep(3 * time.Second)
		u.expect("")
	})
}

func TestRestartKeepsPortsDataAndClock(t *testing.T) {
	bothWays(t, func(t *testing.T, broker *apogeetest.Broker) {
		u, addresses := connect(t, broker), broker.NameServer()+broker.Addr()+broker.Kafka()+broker.URL()
		u.send("before", 0)
		u.send("timed", 2*time.Hour)
		broker.Advance(time.Hour)

		broker.Stop()
		if response, err := broker.HTTPClient().Get(broker.URL() + "/readyz"); err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
			t.Fatal("the broker is still ready")
		}
		broker.Restart()
		broker.Restart()
		if now := broker.NameServer() + broker.Addr() + broker.Kafka() + broker.URL(); now != addresses {
			t.Fatalf("the addresses were %s and are %s", addresses, now)
		}
		u.send("after", 0)
		broker.Advance(time.Hour)
		u.expect("before after timed")
	})
}

func TestWithoutAutoCreateATopicMustBeCreated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := apogeetest.StartInMemory(t, apogeetest.WithoutAutoCreate())
		if _, err := connect(t, broker).Send(t.Context(), client.Message{Topic: "orders", Body: []byte("early")}); !errors.Is(err, client.ErrNoTopic) {
			t.Fatalf("a send before the topic got %v", err)
		}
		broker.CreateTopic("orders", 1)
		u := connect(t, broker)
		u.send("late", 0)
		u.expect("late")
	})
}

func TestDataIsRemovedAtTheEnd(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	expect := func(t *testing.T, want int) {
		if entries, err := os.ReadDir(temp); err != nil || len(entries) != want {
			t.Fatalf("the temporary directory holds %v, %v; want %d entries", entries, err, want)
		}
	}
	t.Run("two brokers", func(t *testing.T) {
		apogeetest.Start(t)
		apogeetest.Start(t).Stop()
		expect(t, 2)
	})
	expect(t, 0)
}
