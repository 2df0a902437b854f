package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/apogeemq/apogee/internal/broker"
)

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
