package store

// Draining has one row, which is true while the broker group is being emptied.
const Draining Table[bool] = 'q'

// Order is what keeps each key of an ordered topic in its queue.
type Order struct {
	// Layout is the topic's write queues on all broker groups, as "a:4;b:4". Each
	// group has all of it, so it is known while some are down.
	Layout string `json:"layout,omitempty"`
	// Version rises with each resize. Where groups disagree, the highest holds.
	Version int64 `json:"version,omitempty"`
	// Paused refuses sends while producers may disagree about the layout.
	Paused bool `json:"paused,omitempty"`
	// Until, unless it is 0, is when the pause ends by itself, in case its command has died.
	Until int64 `json:"until,omitempty"`
}

// PausedAt reports whether sends are refused at a time.
func (o Order) PausedAt(now int64) bool { return o.Paused && (o.Until == 0 || now < o.Until) }
