package store

import "github.com/apogeemq/apogee/internal/message"

// Keep takes out the messages that keep, which sees each once and in order, rejects.
func (m *Messages) Keep(keep func(message.Stored) bool) {
	kept := m.Data[:0]
	for stored := range m.All {
		if keep(stored) {
			kept = append(kept, stored...)
		} else {
			m.Count--
		}
	}
	m.Data = kept
}
