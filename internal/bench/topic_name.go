package bench

// Name returns the topic's name, for a load that comes by another protocol.
func (t *Topic) Name() string { return t.name }
