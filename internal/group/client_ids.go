package group

// ClientID returns the id under which a connection is a member of a group, or nothing.
func (r *Registry) ClientID(client Client, group string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, c := r.find(client, group); c != nil {
		return c.ClientID
	}
	return ""
}

// ClientID returns the id of p's client, if that has told it.
func (r *Producers) ClientID(p Producer) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if facts := r.known[p]; facts != nil {
		return facts.clientID
	}
	return ""
}
