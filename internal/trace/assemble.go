package trace

// Assemble makes one journey of what the broker groups know.
func Assemble(key string, all ...Facts) Journey {
	j := Journey{Key: key, Messages: []Message{}}
	for _, facts := range all {
		j.Searches = append(j.Searches, facts.Search)
	}
	return j
}
