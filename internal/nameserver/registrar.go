package nameserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apogeemq/apogee/internal/caller"
	"github.com/apogeemq/apogee/internal/nap"
	"github.com/apogeemq/apogee/internal/wire"
)

const (
	// askPatience is how long a start or an operator's request waits for a name server.
	askPatience = 3 * time.Second
	// A burst of new topics is told in rounds. Each costs time by the number of all topics.
	roundGap, gapPerTopic = 50 * time.Millisecond, 20 * time.Microsecond
)

// Registrar keeps separate name servers informed of one member, and asks them about the others.
type Registrar struct {
	Self
	// IP is the one that the member listens on, which may be all.
	IP          netip.Addr
	NameServers []string
	// Apache are those of the name servers that are Apache's, and check nobody.
	Apache []string
	Dial   caller.Dial
	Log    *slog.Logger

	links      []*link
	refreshing sync.Mutex
	topics     atomic.Pointer[map[string]share]
}

// Start fails if a name server knows another group under the broker's name. Those
// that cannot be reached are tried again until the stop.
func (r *Registrar) Start() (stop func(), err error) {
	if len(r.NameServers) == 0 {
		return func() {}, nil
	}
	// All are asked first, since one that has just started would take any claim.
	if view := r.Group.View(); view.Group != 0 {
		_, errs := askAll(context.Background(), r, func(c *caller.Conn) (struct{}, error) {
			own, err := r.claimOn(c, view)
			if err == nil {
				err = r.look(c, own, map[string]bool{})
			}
			return struct{}{}, err
		})
		for _, err := range errs {
			if errors.Is(err, ErrNameTaken) || errors.Is(err, errLoopback) {
				return nil, err
			}
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.refresh()
	for _, address := range r.NameServers {
		l := &link{Registrar: r, address: address, changed: make(chan struct{}, 1), lost: make(chan struct{}, 1), asked: make(chan chan<- error)}
		r.links = append(r.links, l)
		running.Go(func() { l.run(ctx) })
	}
	running.Go(func() { r.followTopics(ctx) })
	running.Go(func() { r.adoptLayouts(ctx) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

func (r *Registrar) followTopics(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.Broker.TopicsChanged():
		}
		count := r.refresh()
		for _, l := range r.links {
			nap.Wake(l.changed)
		}
		_ = nap.For(ctx, roundGap+time.Duration(count)*gapPerTopic)
	}
}

// refresh makes the list of topics that all links share.
func (r *Registrar) refresh() (count int) {
	r.refreshing.Lock()
	defer r.refreshing.Unlock()
	configs := r.Broker.RoutedTopics()
	topics := make(map[string]share, len(configs)+1)
	for _, config := range configs {
		topics[config.Name] = shareOf(config)
	}
	// Through this one, producers find us for a new topic at Apache's name server.
	template := share{ReadQueues: templateQueues, WriteQueues: templateQueues}
	if r.Broker.AutoCreates() {
		template.Permissions = wire.PermitRead | wire.PermitWrite | wire.PermitInherit
	}
	topics[templateTopic] = template
	r.topics.Store(&topics)
	return len(topics)
}

// Publish returns once the name servers that answer know the broker's topics as they are now.
func (r *Registrar) Publish(ctx context.Context) error {
	if len(r.links) == 0 {
		return nil
	}
	r.refresh()
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	errs := make([]error, len(r.links))
	var telling sync.WaitGroup
	for i, l := range r.links {
		telling.Go(func() { errs[i] = l.tell(ctx) })
	}
	telling.Wait()
	return noneAnswered(errs)
}

// noneAnswered returns nil if one of the name servers did.
func noneAnswered(errs []error) error {
	for _, err := range errs {
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("no name server answers; check them and --nameservers: %w", errors.Join(errs...))
}

// askAll asks all name servers at once, on new connections. It returns the answers
// that came, and each name server's outcome.
func askAll[T any](ctx context.Context, r *Registrar, ask func(*caller.Conn) (T, error)) (answers []T, errs []error) {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	values, errs := make([]T, len(r.NameServers)), make([]error, len(r.NameServers))
	var asking sync.WaitGroup
	for i, address := range r.NameServers {
		asking.Go(func() {
			c, err := r.Dial.Connect(ctx, address)
			if err == nil {
				defer c.Close()
				values[i], err = ask(c)
			}
			if err != nil {
				errs[i] = fmt.Errorf("name server %s: %w", address, err)
			}
		})
	}
	asking.Wait()
	for i, value := range values {
		if errs[i] == nil {
			answers = append(answers, value)
		}
	}
	return answers, errs
}
