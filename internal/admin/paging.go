package admin

import (
	"slices"
	"strings"
	"time"
)

// MaxPage is the most that one page lists.
const MaxPage = 1000

const defaultPage = 100

// pagePatience ends a costly page early, well before the server would cut its answer off.
const pagePatience = time.Second

// Paging is part of every list.
type Paging struct {
	// Next is the value of "from" for the next page. A page may be empty and still have one.
	Next string `json:"next,omitempty"`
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
