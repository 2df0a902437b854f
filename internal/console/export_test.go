package console

// Paths returns the patterns of the pages and of the changes that need an account.
func Paths() (pages, changes []string) {
	for _, r := range routes {
		if r.show != nil {
			pages = append(pages, r.path)
		}
		if r.do != nil {
			changes = append(changes, r.path)
		}
	}
	return pages, changes
}
