package admin

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
	"github.com/apogeemq/apogee/internal/trace"
)

// MaxPage is the most that one page lists.
const MaxPage = 1000

const defaultPage = 100

// Paging is part of every list.
type Paging struct {
	// Next is the value of "from" for the next page. A page may be empty and still have one.
	Next string `json:"next,omitempty"`
}

func (p Paging) next() string { return p.Next }

// page is one answer to a request for a list.
type page[Item any] interface {
	items() []Item
	next() string
}

// list yields a list's items, and asks for pages as they are needed. It ends after an error.
func list[Page page[Item], Item any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		asked := url.Values{}
		maps.Copy(asked, query)
		for {
			p, err := Get[Page](ctx, c, path, asked)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, item := range p.items() {
				if !yield(item, nil) {
					return
				}
			}
			if p.next() == "" {
				return
			}
			asked.Set("from", p.next())
		}
	}
}

// query reads a request's parameters, and keeps the first error.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{Values: values}
	if err != nil {
		q.refuse("the query cannot be read (%v); write %% as %%25", err)
	}
	return q
}

func (q *query) refuse(format string, args ...any) {
	if q.err == nil {
		q.err = fmt.Errorf("%w: %s", broker.ErrInvalid, fmt.Sprintf(format, args...))
	}
}

func (q *query) number(name string, otherwise, least, most int64) int64 {
	if q.Get(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseInt(q.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		q.refuse("%s must be from %d to %d", name, least, most)
	}
	return n
}

func (q *query) limit() int { return int(q.number("limit", defaultPage, 1, MaxPage)) }

func (q *query) flag(name string) bool {
	set, err := strconv.ParseBool(q.Get(name))
	if err != nil && q.Has(name) {
		q.refuse("%s must be true or false", name)
	}
	return set
}

// time returns Unix milliseconds.
func (q *query) time(name string, otherwise int64) int64 {
	if q.Get(name) == "" {
		return otherwise
	}
	t, err := time.Parse(time.RFC3339, q.Get(name))
	if err != nil {
		q.refuse("%s must be a time such as 2030-01-31T08:00:00Z; write + as %%2B", name)
	}
	return max(t.UnixMilli(), 0)
}

// cursor reads "from" as numbers, and leaves them as they are if there is none.
func (q *query) cursor(numbers ...*int64) {
	if q.Get("from") == "" {
		return
	}
	parts := strings.Split(unseal(q.Get("from")), ".")
	valid := len(parts) == len(numbers)
	for i := 0; valid && i < len(parts); i++ {
		n, err := strconv.ParseUint(parts[i], 10, 62)
		*numbers[i], valid = int64(n), err == nil
	}
	if !valid {
		q.refuse("from must be the next of an earlier page")
	}
}

// pageOfNames describes those of the sorted names that the query asks for. It skips
// the ones for which describe has nothing.
func pageOfNames[Item any](q *query, names []string, describe func(name string) (*Item, error)) (items []Item, paging Paging, err error) {
	prefix, part, limit := q.Get("prefix"), strings.ToLower(q.Get("contains")), q.limit()
	if q.err != nil {
		return nil, paging, q.err
	}
	first, _ := slices.BinarySearch(names, max(prefix, q.Get("from")))
	items, deadline := []Item{}, time.Now().Add(pagePatience)
	for i, name := range names[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if part != "" && !strings.Contains(strings.ToLower(name), part) {
			continue
		}
		if len(items) == limit || i > 0 && time.Now().After(deadline) {
			return items, Paging{name}, nil
		}
		item, err := describe(name)
		if err != nil {
			return nil, paging, err
		}
		if item != nil {
			items = append(items, *item)
		}
	}
	return items, paging, nil
}

// pagePatience ends a costly page early, well before the server would cut its answer off.
const pagePatience = time.Second

// TimeOf returns the zero time for 0, and for what JSON cannot spell.
var TimeOf = trace.TimeOf

// set copies a field of a request that may leave it out.
func set[T any](field, wish *T) {
	if wish != nil {
		*field = *wish
	}
}

// Duration is written as in "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. Whole days may come first, as in "1d12h".
func (d *Duration) UnmarshalText(text []byte) error {
	const longest = 10 * 366 * 24 * time.Hour
	days, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	count, daysErr := strconv.ParseUint(days, 10, 16)
	parsed, err := time.ParseDuration(rest)
	whole := time.Duration(count) * 24 * time.Hour
	if daysErr != nil || err != nil || parsed < 0 || parsed > longest-whole {
		return fmt.Errorf("%.40q is not a length of time up to 10 years; write it like 500ms, 90s, 10m, 2h or 3d", text)
	}
	*d = Duration(whole + parsed)
	return nil
}

func millis(n int64) Duration { return Duration(time.Duration(n) * time.Millisecond) }

func (d Duration) millis() int64 { return time.Duration(d).Milliseconds() }
