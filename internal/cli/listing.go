package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

// tableRows is the most that is lined up together, so that a list of any length fits in memory.
const tableRows = 20_000

// listing is one of the API's lists, from all broker groups.
type listing[T any] struct {
	open    func(c *adminclient.Client, query url.Values) iter.Seq2[T, error]
	query   url.Values
	compare func(a, b T) int
	// limit is 0 for all.
	limit uint

	// noun is the plural of what is listed.
	noun     string
	headings []string
	row      func(T) []any
}

// print writes a table, or a line of JSON for each item.
func (l *listing[T]) print(ctx context.Context, f *clusterFlags, out *streams) (count uint, err error) {
	brokers, err := f.brokers(ctx)
	if err != nil {
		return 0, err
	}
	// One more than the limit tells whether there are more.
	l.query.Set("limit", strconv.Itoa(int(min(cmp.Or(l.limit, admin.MaxPage), admin.MaxPage-1)+1)))
	w, rows, progress := bufio.NewWriter(out.stdout), newTable(l.headings...), out.progress()
	cut, visible := false, isTerminal(out.stdout)
	var writeErr error
	open := func(c *adminclient.Client) iter.Seq2[T, error] { return l.open(c, l.query) }
	err = adminclient.Merge(brokers, open, l.compare, func(item T) bool {
		if cut = l.limit > 0 && count == l.limit; cut {
			return false
		}
		if count++; !visible {
			progress.report("%d %s", count, l.noun)
		}
		if f.JSON {
			writeErr = printJSON(w, item)
		} else if rows.add(l.row(item)...); count%tableRows == 0 {
			writeErr, rows = rows.print(w), newTable()
		}
		return writeErr == nil
	})
	progress.clear()
	if count > 0 && !f.JSON {
		writeErr = cmp.Or(writeErr, rows.print(w))
	}
	writeErr = cmp.Or(writeErr, w.Flush())
	if cut {
		fmt.Fprintf(out.stderr, "These are the first %d %s; --limit 0 lists all.\n", count, l.noun)
	}
	return count, errors.Join(writeErr, err)
}

// show is print for a list that may well be empty.
func (l *listing[T]) show(ctx context.Context, f *clusterFlags, out *streams) error {
	count, err := l.print(ctx, f, out)
	if count == 0 && err == nil && !f.JSON {
		fmt.Fprintf(out.stderr, "There are no %s.\n", l.noun)
	}
	return err
}

// limitFlag is for a list that may be very long.
type limitFlag struct {
	Limit uint `default:"100" placeholder:"N" help:"List no more than this (${default}); 0 lists all."`
}

// parameters makes a query of names and values, and leaves out the empty ones.
func parameters(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}
