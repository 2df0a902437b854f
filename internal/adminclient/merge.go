package adminclient

import (
	"iter"
)

// Merge visits the sorted lists of several broker groups as one, and holds one page
// of each. It goes on without a group that fails, and returns an error as Everywhere does.
func Merge[T any](brokers []*Client, open func(*Client) iter.Seq2[T, error], compare func(a, b T) int, visit func(T) (more bool)) error {
	type source struct {
		next func() (T, error, bool)
		head T
		live bool
	}
	sources, errs := make([]source, len(brokers)), make([]error, len(brokers))
	advance := func(i int) {
		s := &sources[i]
		if s.head, errs[i], s.live = s.next(); errs[i] != nil {
			s.live = false
		}
	}
	for i, c := range brokers {
		var stop func()
		sources[i].next, stop = iter.Pull2(open(c))
		defer stop()
	}
	eachAtOnce(len(brokers), advance)
	for {
		least := -1
		for i := range sources {
			if sources[i].live && (least < 0 || compare(sources[i].head, sources[least].head) < 0) {
				least = i
			}
		}
		if least < 0 || !visit(sources[least].head) {
			return failure(brokers, errs)
		}
		advance(least)
	}
}
