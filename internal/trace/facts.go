package trace

// Facts are what one broker group knows about a key or an id.
type Facts struct {
	Search Search `json:"search"`
}
