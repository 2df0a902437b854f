package console

import (
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apogeemq/apogee/internal/admin"
	"github.com/apogeemq/apogee/internal/adminclient"
)

const rowsPerPage = 50

// listing is one of the API's lists, over all broker groups.
type listing[T any] struct {
	open    func(*adminclient.Client, url.Values) iter.Seq2[T, error]
	query   url.Values
	compare func(a, b T) int
	// cursor is the "from" of a page that starts with an item.
	cursor func(T) string
	// byName keeps equal items, which are one thing's parts on several broker groups, in one row.
	byName bool
	// abridge, if set, drops what a page does not show of an item.
	abridge func(*T)
}

// page is part of a listing.
type page[T any] struct {
	Items []T
	// First and Next are the addresses of those pages, if they are other than this one.
	First, Next string
}

// page follows the visitor's "from", which has BROKER:CURSOR for each broker group that has more.
func (l listing[T]) page(v *visit) (p page[T], err error) {
	brokers, from := v.brokers, map[string]string{}
	if marks := v.r.Form["from"]; len(marks) > 0 {
		for _, mark := range marks {
			if i := strings.LastIndexByte(mark, ':'); i >= 0 {
				from[mark[:i]] = mark[i+1:]
			}
		}
		brokers = slices.DeleteFunc(slices.Clone(brokers), func(c *adminclient.Client) bool {
			_, hasMore := from[c.Broker]
			return !hasMore
		})
		p.First = v.With(v.r.URL.EscapedPath())
	}

	// heads has the cursor of each broker group's first item that is not on this page.
	var mu sync.Mutex
	heads, rows, answered := map[string]string{}, 0, false
	for _, c := range brokers { // One that fails is asked again for the next page.
		heads[c.Broker] = from[c.Broker]
	}
	open := func(c *adminclient.Client) iter.Seq2[T, error] {
		return func(yield func(T, error) bool) {
			query := withoutEmpty(l.query)
			query.Set("limit", strconv.Itoa(rowsPerPage+1))
			query.Set("from", from[c.Broker])
			for item, err := range l.open(c, query) {
				mu.Lock()
				if err == nil {
					heads[c.Broker], answered = l.cursor(item), true
				}
				mu.Unlock()
				if !yield(item, err) || err != nil {
					return
				}
			}
			mu.Lock()
			defer mu.Unlock()
			delete(heads, c.Broker)
			answered = true
		}
	}
	err = adminclient.Merge(brokers, open, l.compare, func(item T) bool {
		if !l.byName || rows == 0 || l.compare(item, p.Items[len(p.Items)-1]) != 0 {
			rows++
		}
		if l.abridge != nil {
			l.abridge(&item)
		}
		if rows <= rowsPerPage {
			p.Items = append(p.Items, item)
		}
		return rows <= rowsPerPage
	})
	if rows > rowsPerPage {
		next := v.r.URL.Query()
		next.Del("from")
		for _, name := range slices.Sorted(maps.Keys(heads)) {
			next.Add("from", name+":"+heads[name])
		}
		p.Next = link(v.r.URL.EscapedPath(), next)
	}
	return p, v.tolerate(answered, err)
}

// each visits the whole list.
func (l listing[T]) each(v *visit, visit func(T) (more bool)) error {
	query := withoutEmpty(l.query)
	query.Set("limit", strconv.Itoa(admin.MaxPage))
	return adminclient.Merge(v.brokers, func(c *adminclient.Client) iter.Seq2[T, error] { return l.open(c, query) }, l.compare, visit)
}

// fold makes one row of each run of parts that have the same name.
func fold[T any](parts []T, name func(T) string, add func(sum *T, part T)) (rows []T) {
	for _, part := range parts {
		if last := len(rows) - 1; last >= 0 && name(rows[last]) == name(part) {
			add(&rows[last], part)
		} else {
			rows = append(rows, part)
		}
	}
	return rows
}

func valuesOf[T any](answers []adminclient.Answer[T]) []T {
	values := make([]T, len(answers))
	for i, answer := range answers {
		values[i] = answer.Value
	}
	return values
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
