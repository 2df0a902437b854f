package recent

// Doubt puts one send in doubt, whose client has stopped waiting for the answer.
func (t *Table) Doubt(fingerprint uint64, position int64) {
	if t.MayRemember(position) {
		t.orphan(fingerprint, position)
	}
}
