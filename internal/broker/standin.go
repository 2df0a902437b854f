package broker

// StandingIn reports whether this is a slave without its master. Its changes succeed, so
// that consumers can go on, and are forgotten when the master is back.
func (b *Broker) StandingIn() bool { return b.store.StandingIn() }
