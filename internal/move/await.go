package move

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/nap"
)

// lookInterval spares the brokers, for which a look is a request for every topic.
const lookInterval = 2 * time.Second

// Watch says how long to look at a cluster that is being drained.
type Watch struct {
	Scope
	// Patience is how long something may be left. With none, the first such look is the last.
	Patience time.Duration
	// RouteLife is how long a producer may keep a route. RocketMQ takes its sends until then, though the broker is closed.
	RouteLife time.Duration
	// Report tells of progress.
	Report func(format string, args ...any)
}

// Await returns a backlog that is empty only if the cluster is drained: it has been closed
// for a route's life, and two looks in a row have found nothing, since a message that is
// handed back can slip past one.
func (s *Source) Await(ctx context.Context, w Watch) (*Backlog, error) {
	began := time.Now()
	var closed time.Time
	var last *Backlog
	for {
		looked := time.Now()
		b, err := s.Backlog(ctx, w.Scope)
		if err != nil {
			return nil, err
		}
		if last != nil {
			if gone := slices.DeleteFunc(slices.Clone(last.Brokers), func(name string) bool { return slices.Contains(b.Brokers, name) }); len(gone) > 0 {
				return nil, fmt.Errorf("%s has left the name servers, with all that it held; start it again", strings.Join(gone, ", "))
			}
		}
		if slices.ContainsFunc(b.Left, func(i Item) bool { return i.Kind == Open }) {
			closed = time.Time{}
		} else if closed.IsZero() {
			closed = time.Now()
		}
		switch staleFor := w.RouteLife - looked.Sub(closed); {
		case len(b.Left) > 0 && time.Since(began) >= w.Patience:
			return b, nil
		case len(b.Left) > 0:
			w.Report("waiting for %s", b.summary())
		case staleFor <= 0 && last != nil && len(last.Left) == 0:
			return b, nil
		default:
			w.Report("nothing is left; watching %v more for producers with an old route", max(staleFor, 0).Round(time.Second))
		}
		if err := nap.For(ctx, min(lookInterval, max(w.RouteLife/2, lookInterval/10))); err != nil {
			return nil, err
		}
		last = b
	}
}

func (b *Backlog) summary() string {
	counts := map[string]int64{}
	for _, item := range b.Left {
		counts[string(item.Kind)] += item.Count
	}
	var parts []string
	for _, kind := range sortedNames(counts) {
		parts = append(parts, fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
	return strings.Join(parts, ", ")
}
