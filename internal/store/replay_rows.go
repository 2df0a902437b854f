package store

// Replays holds, by group and queue, how far the group's dead letters have been replayed.
const Replays Table[Replayed] = 'y'

// Replayed is the next offset to replay. It holds for one life of the dead-letter topic.
type Replayed struct {
	Topic  uint32 `json:"topic"`
	Offset int64  `json:"offset"`
}
