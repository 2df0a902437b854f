package store

// A duplicate is acknowledged, and only the history tells of it. One row says from when
// it has them all, so that none is said never to have arrived.
const duplicateTimes Table[lastDuplicates] = 'u'

// lastDuplicates are the times up to which some have come, with a row in the history and without.
type lastDuplicates struct {
	Recorded   int64 `json:"recorded"`
	Unrecorded int64 `json:"unrecorded"`
}

// NoteDuplicate notes that one has come, and whether the history has it.
func (d *Draft) NoteDuplicate(recorded bool) error {
	const ahead = 1000 // So the row is written once a second at most.
	last, _, err := duplicateTimes.Get(d, duplicateTimes.Key())
	until := &last.Unrecorded
	if recorded {
		until = &last.Recorded
	}
	if err != nil || d.now < *until {
		return err
	}
	*until = d.now + ahead
	return duplicateTimes.Put(d, duplicateTimes.Key(), last)
}

// DuplicatesSince returns the time from which all duplicates are on record, or 0 if all
// have always been. It may lie a little ahead.
func (c Chronicle) DuplicatesSince() (int64, error) {
	last, _, err := duplicateTimes.Get(c.store, duplicateTimes.Key())
	return max(last.Unrecorded, min(last.Recorded, c.Since())), err
}
