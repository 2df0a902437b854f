package pop

import containerheap "container/heap"

// order is one of the ways in which each lease is listed.
type order int

const (
	byTime order = iota
	byOffset
	orders
)

// heap has the lease that is first in its order at the top.
type heap struct {
	order  order
	leases []*lease
}

func (h *heap) top() *lease {
	if len(h.leases) == 0 {
		return nil
	}
	return h.leases[0]
}

func (h *heap) has(l *lease) bool {
	at := int(l.places[h.order])
	return at < len(h.leases) && h.leases[at] == l
}

func (h *heap) push(l *lease)   { containerheap.Push(h, l) }
func (h *heap) fix(l *lease)    { containerheap.Fix(h, int(l.places[h.order])) }
func (h *heap) remove(l *lease) { containerheap.Remove(h, int(l.places[h.order])) }

// dueBy yields the leases whose time has come, the earliest first and the others roughly in order.
func (h *heap) dueBy(now int64, yield func(*lease) bool) {
	for places := []int{0}; len(places) > 0; places = places[1:] {
		if at := places[0]; at < len(h.leases) && h.leases[at].Until <= now {
			if !yield(h.leases[at]) {
				return
			}
			places = append(places, 2*at+1, 2*at+2)
		}
	}
}

func (h *heap) Len() int { return len(h.leases) }

func (h *heap) Less(i, j int) bool {
	a, b := h.leases[i], h.leases[j]
	if h.order == byTime {
		return a.Until < b.Until
	}
	return a.lowest() < b.lowest()
}

func (h *heap) Swap(i, j int) {
	h.leases[i], h.leases[j] = h.leases[j], h.leases[i]
	h.leases[i].places[h.order], h.leases[j].places[h.order] = int32(i), int32(j)
}

func (h *heap) Push(pushed any) {
	l := pushed.(*lease)
	l.places[h.order], h.leases = int32(len(h.leases)), append(h.leases, l)
}

func (h *heap) Pop() any {
	last := len(h.leases) - 1
	l := h.leases[last]
	h.leases[last], h.leases = nil, h.leases[:last]
	return l
}
