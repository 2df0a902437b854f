package index

const (
	chunkSize  = 1024
	firstChunk = 16 // Most queues of a broker with thousands get few messages in one segment.
)

// list grows in chunks, so that no add has to wait for a copy of megabytes.
type list[T any] struct {
	chunks [][]T
	len    int
}

func (l *list[T]) add(value T) {
	if l.len == 0 {
		l.chunks = append(l.chunks, make([]T, 0, firstChunk))
	} else if l.len%chunkSize == 0 {
		l.chunks = append(l.chunks, make([]T, 0, chunkSize))
	}
	last := &l.chunks[len(l.chunks)-1]
	*last = append(*last, value)
	l.len++
}

// from returns the values from i to the end of its chunk.
func (l *list[T]) from(i int) []T { return l.chunks[i/chunkSize][i%chunkSize:] }

func (l *list[T]) all(yield func(T) bool) {
	for _, chunk := range l.chunks {
		for _, value := range chunk {
			if !yield(value) {
				return
			}
		}
	}
}
