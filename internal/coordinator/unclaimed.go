package coordinator

// maxUnclaimed bounds the queues that are told apart. Any other may have been read from its beginning.
const maxUnclaimed = 250_000

type queueName struct {
	topic string
	queue int32
}

// unclaimed has the lowest offset of each queue that was fetched for no known group.
// A group that makes its first commit there may have read on from that offset.
type unclaimed map[queueName]int64

func (u unclaimed) note(name queueName, offset int64) {
	if lowest, known := u[name]; known && offset < lowest || !known && len(u) < maxUnclaimed {
		u[name] = offset
	}
}

// earliestStart returns where a group may have begun whose first commit is offset.
func (u unclaimed) earliestStart(name queueName, offset int64) int64 {
	if lowest, known := u[name]; known || len(u) == maxUnclaimed {
		return min(lowest, offset)
	}
	return offset
}
