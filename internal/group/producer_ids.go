package group

// ClientID returns the id of p's client, if that has told it.
func (r *Producers) ClientID(p Producer) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if facts := r.known[p]; facts != nil {
		return facts.clientID
	}
	return ""
}
